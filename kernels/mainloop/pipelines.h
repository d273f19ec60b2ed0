// The K loop. Global memory is hundreds of cycles away, so later slabs load while this one is multiplied.
//
// LDS holds one slab, so each trip needs two barriers: one before multiplying (it is all written)
// and one before writing (it is all read). The pipelines differ in how far ahead the loads run.
#pragma once
#include "mainloop/block_gemm.h"
#include "schedule/tile_map.h"

namespace ck {

enum class Pipeline { V1, V1TwoStages, V2 };

// Loads run one slab ahead. Any number of trips will do, which stream-K needs.
template <class Cfg, class A, class B>
CK_DEVICE void pipeline_v1(A& a, B& b, int first, int end, Accumulators<Cfg>& acc) {
    auto next_a = a.read(first);
    auto next_b = b.read(first);
    a.write(next_a);
    b.write(next_b);

    // Checking a load against the edges costs a branch and four registers of zeros. So the loop is compiled
    // twice: without the checks for the slabs that have no padding, which is nearly all, and with them for the rest.
    const int whole_end = a.panel.whole_slabs(b.panel.whole_slabs(end));
    int i = first + 1;
    CK_UNROLL for (int near_edge = 0; near_edge < 2; near_edge++)
        for (; i < (near_edge ? end : whole_end); i++) {
            next_a = a.read(i, near_edge);
            if constexpr (!B::uses_lds) next_b = b.read(i, near_edge);
            lds_barrier();
            if constexpr (B::uses_lds) next_b = b.read(i, near_edge);
            keep_order();
            block_gemm<Cfg>(a, b, acc);
            if constexpr (!Cfg::interwave) lds_barrier();
            a.write(next_a);
            b.write(next_b);
        }

    lds_barrier();
    block_gemm<Cfg>(a, b, acc);
}

// Loads run two slabs ahead, into two sets of registers that take turns. The trips must be even.
template <class Cfg, class A, class B>
CK_DEVICE void pipeline_v1_two_stages(A& a, B& b, int first, int end, Accumulators<Cfg>& acc) {
    typename A::Registers next_a[2];
    typename B::Registers next_b[2];
    CK_UNROLL for (int set = 0; set < 2; set++) {
        next_a[set] = a.read(first + set);
        next_b[set] = b.read(first + set);
    }

    for (int i = first + 2; i < end; i += 2)
        CK_UNROLL for (int set = 0; set < 2; set++) {
            a.write(next_a[set]);
            b.write(next_b[set]);
            next_a[set] = a.read(i + set);
            next_b[set] = b.read(i + set);
            lds_barrier();
            block_gemm<Cfg>(a, b, acc);
            lds_barrier();
        }

    CK_UNROLL for (int set = 0; set < 2; set++) {
        if (set == 1) lds_barrier();
        a.write(next_a[set]);
        b.write(next_b[set]);
        lds_barrier();
        block_gemm<Cfg>(a, b, acc);
    }
}

// One set of registers, refilled the moment that it has been written out. As in CK, the trips must be even.
template <class Cfg, class A, class B>
CK_DEVICE void pipeline_v2(A& a, B& b, int first, int end, Accumulators<Cfg>& acc) {
    auto next_a = a.read(first);
    auto next_b = b.read(first);
    const auto write_and_refill = [&](int i) {
        a.write(next_a);
        next_a = a.read(i);
        b.write(next_b);
        next_b = b.read(i);
    };
    const auto multiply_between_barriers = [&] {
        lds_barrier();
        block_gemm<Cfg>(a, b, acc);
        lds_barrier();
    };

    write_and_refill(first + 1);
    for (int i = first + 2; i < end; i++) {
        multiply_between_barriers();
        write_and_refill(i);
    }

    multiply_between_barriers();
    a.write(next_a);
    b.write(next_b);
    lds_barrier();
    block_gemm<Cfg>(a, b, acc);
}

template <class Cfg, class A, class B> CK_DEVICE Accumulators<Cfg> k_loop(A& a, B& b, KRange range) {
    Accumulators<Cfg> acc{};
    const int end = range.first + range.count;
    if (range.count == 0) return acc;

    if constexpr (Cfg::pipeline == Pipeline::V1) pipeline_v1<Cfg>(a, b, range.first, end, acc);
    if constexpr (Cfg::pipeline == Pipeline::V1TwoStages) pipeline_v1_two_stages<Cfg>(a, b, range.first, end, acc);
    if constexpr (Cfg::pipeline == Pipeline::V2) pipeline_v2<Cfg>(a, b, range.first, end, acc);
    return acc;
}

}  // namespace ck
