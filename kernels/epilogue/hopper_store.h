// Hopper's C-shuffle. Each warp turns its own 16 rows round in LDS, 64 columns at a time, and TMA
// stores them in the background. Two patches take turns, so one is filled while the other drains.
#pragma once
#include "epilogue/hopper_sums.h"
#include "epilogue/outputs.h"

namespace ck::hopper {

constexpr int sums_per_pass = 16 * row_elements / 32;

// The part of one D that a thread needs in one pass.
template <class Cfg, class D> struct DPatch {
    using Type = typename D::Type;
    using Sums = WarpgroupSums<Cfg>;
    Vec<Type, 2> pairs[sums_per_pass / 2];

    CK_DEVICE DPatch(const Store<Cfg>& output, int first_sum) : pairs{} {
        // One address for each of the thread's two rows. Every load is a constant step from one of them.
        CK_UNROLL for (int lower = 0; lower < 2; lower++) {
            const int row = Sums::row_of(threadIdx.x, first_sum + 2 * lower), left = Sums::column_of(threadIdx.x, 0);
            const Type* const start = output.template at<Type>(output.problem.ds[D::index], row, left);
            const int columns = output.is_inside(row, left) ? output.problem.n - output.tile.column : 0;
            CK_UNROLL for (int pair = lower; pair < sums_per_pass / 2; pair += 2)
                if (const int step = Sums::column_of(0, first_sum + 2 * pair); step < columns) pairs[pair] = load<2>(start + step);
        }
    }

    // Starts the tile's rows of this D on their way to L2, so that the epilogue doesn't wait for DRAM.
    static CK_DEVICE void prefetch(const Store<Cfg>& output) {
        const Matrix& d = output.problem.ds[D::index];
        const int columns = smaller(Cfg::n_per_block, output.problem.n - output.tile.column);
        const int row = threadIdx.x % (Cfg::m_waves * warpgroup_size);
        if (sizeof(Type) > 1 && d.stride != 0 && row < Cfg::m_per_block && output.is_inside(row, 0))
            prefetch_to_l2(output.template at<Type>(d, row, 0), columns * sizeof(Type));
    }
};

template <class Cfg, class Ds = typename Cfg::Ds> struct DPatches;
template <class Cfg, class... Ds> struct DPatches<Cfg, List<Ds...>> : DPatch<Cfg, Ds>... {
    CK_DEVICE DPatches(const Store<Cfg>& output, int first_sum) : DPatch<Cfg, Ds>(output, first_sum)... {}

    static CK_DEVICE void prefetch(const Store<Cfg>& output) { (DPatch<Cfg, Ds>::prefetch(output), ...); }

    CK_DEVICE u32 apply_op(const Store<Cfg>& output, Vec<float, 2> sums, int pair) const {
        return output.apply_op(sums, static_cast<const DPatch<Cfg, Ds>&>(*this).pairs[pair]...).packed[0];
    }
};

template <class Cfg> struct TmaStore {
    using Sums = WarpgroupSums<Cfg>;
    static constexpr int patch_bytes = 16 * row_bytes;

    u32 patches;
    int turn = 0;

    // TMA clips at the edges of C. With `Adds` it adds to C atomically, and doesn't overwrite it.
    template <bool Adds> CK_DEVICE void write(const Sums& acc, const Store<Cfg>& output, const TensorMap& c) {
        const bool leads = threadIdx.x % 32 == 0;
        DPatches<Cfg> next_ds(output, 0);

        CK_UNROLL for (int first = 0; first < Sums::size; first += sums_per_pass, turn ^= 1) {
            const DPatches<Cfg> ds = next_ds;  // the Ds load one pass ahead
            if (first + sums_per_pass < Sums::size) next_ds = DPatches<Cfg>(output, first + sums_per_pass);

            const u32 patch = patches + (threadIdx.x / 32 * 2 + turn) * patch_bytes;
            if (leads) wait_for_stores<1>();
            __syncwarp();
            fill(patch, [&](int pair) { return ds.apply_op(output, acc.pair_from(first + 2 * pair), pair); });
            show_lds_to_tma();
            __syncwarp();

            const int row = output.tile.row + Sums::warp_row(threadIdx.x, first);
            if (leads) c.store_box<Adds>(patch, row, output.tile.column + Sums::column_of(0, first));
        }
    }

  private:
    template <class Result> static CK_DEVICE void fill(u32 patch, Result result_of_pair) {
        const int row = threadIdx.x % 16, half = threadIdx.x % 32 / 16;
        CK_UNROLL for (int square = 0; square < 4; square++) {  // of 16 x 16
            Words<4> blocks;
            CK_UNROLL for (int i = 0; i < 4; i++) blocks[i] = result_of_pair(4 * square + i);
            store_blocks(patch + row * row_bytes + ((2 * square + half) ^ row % 8) * 16, blocks);
        }
    }
};

}  // namespace ck::hopper
