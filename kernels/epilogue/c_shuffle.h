// The C-shuffle: the sums go through LDS so that each thread can store wide, contiguous vectors.
//
// A matrix instruction leaves a lane with a few rows of one column, the worst shape for a row-major C.
// The whole tile wouldn't fit in LDS, so it goes a patch at a time, in passes that snake across it.
#pragma once
#include "mainloop/waves.h"

namespace ck {

template <class Cfg> struct ShufflePatch {
    using Type = typename Cfg::ShuffleType;
    static constexpr int rows = Cfg::m_repeat_per_shuffle * Cfg::m_waves * Cfg::Instruction::m;
    static constexpr int columns = Cfg::n_repeat_per_shuffle * Cfg::n_waves * Cfg::Instruction::n;
    Type* start;

    // Laid out as C is, so that a vector in LDS is a vector in global memory.
    CK_DEVICE Type* at(int row, int column) const {
        return start + (Cfg::c_row_major ? row * columns + column : column * rows + row);
    }

    // Lanes put their sums where they belong, one by one.
    CK_DEVICE void fill(const Accumulators<Cfg>& acc, int first_m, int first_n) const {
        CK_UNROLL for (int m = 0; m < Cfg::m_repeat_per_shuffle; m++)
            CK_UNROLL for (int n = 0; n < Cfg::n_repeat_per_shuffle; n++)
                CK_UNROLL for (int i = 0; i < Cfg::Instruction::results; i++) {
                    const Type sum = convert<Type>(acc.piece[first_m + m][first_n + n][i]);
                    store(at(Waves<Cfg>::result_row(m, i), Waves<Cfg>::result_column(n, i)), single(sum));
                }
    }

    // The threads regroup as a cluster, and each takes one box of the patch out in vectors.
    template <class Output> CK_DEVICE void drain(int first_row, int first_column, const Output& output) const {
        constexpr u32 down = Cfg::c_cluster_rows, across = Cfg::c_cluster_columns;
        constexpr int box_rows = rows / down, box_columns = columns / across, width = Cfg::c_scalar_per_vector;
        const u32 thread = threadIdx.x;
        if (down * across < Cfg::block_size && thread >= down * across) return;

        const int top = (Cfg::c_row_major ? thread / across : thread % down) * box_rows;
        const int left = (Cfg::c_row_major ? thread % across : thread / down) * box_columns;
        CK_UNROLL for (int i = 0; i < box_rows * box_columns; i += width) {
            const int row = top + (Cfg::c_row_major ? i / box_columns : i % box_rows);
            const int column = left + (Cfg::c_row_major ? i % box_columns : i / box_rows);
            output(first_row + row, first_column + column, load<width>(at(row, column)));
        }
    }
};

template <class Cfg, class Output>
CK_DEVICE void c_shuffle(const Accumulators<Cfg>& acc, u8* lds, const Output& output) {
    using Patch = ShufflePatch<Cfg>;
    constexpr int down = Cfg::m_repeat / Cfg::m_repeat_per_shuffle, across = Cfg::n_repeat / Cfg::n_repeat_per_shuffle;
    const Patch patch{reinterpret_cast<typename Patch::Type*>(lds)};

    CK_UNROLL for (int pass = 0; pass < down * across; pass++) {
        const int m = pass / across, n = snake(pass % across, across, m);
        lds_barrier();  // the last slab, or the last patch, has been read
        patch.fill(acc, m * Cfg::m_repeat_per_shuffle, n * Cfg::n_repeat_per_shuffle);
        lds_barrier();
        patch.drain(m * Patch::rows, n * Patch::columns, output);
    }
}

}  // namespace ck
