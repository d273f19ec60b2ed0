// Hopper's C-shuffle. Each warp turns its own 16 rows round in LDS, 64 columns at a time, and TMA
// stores them in the background. Two patches take turns, so one is filled while the other drains.
#pragma once
#include "epilogue/hopper_ds.h"

namespace ck::hopper {

template <class Cfg> struct TmaStore {
    using Sums = WarpgroupSums<Cfg>;

    u32 patches;
    int turn = 0;

    // TMA clips at the edges of C. With `Adds` it adds to C atomically, and doesn't overwrite it.
    template <bool Adds>
    CK_DEVICE void write(const Sums& acc, const Store<Cfg>& output, DShares<Cfg> ds, const TensorMap& c) {
        const bool leads = threadIdx.x % 32 == 0;

        CK_UNROLL for (int first = 0; first < Sums::size; first += sums_per_patch, turn ^= 1) {
            const u32 patch = patches + (threadIdx.x / 32 * 2 + turn) * patch_bytes;
            if (leads) wait_for_stores<1>();
            __syncwarp();

            ds.turn_round(first, patch);
            CK_UNROLL for (int square = 0; square < 4; square++) {
                Words<4> blocks;
                CK_UNROLL for (int i = 0; i < 4; i++) blocks[i] = ds.apply_op(output, acc, first + 8 * square + 2 * i);
                store_blocks(square_in(patch, square), blocks);
            }
            show_lds_to_tma();
            __syncwarp();

            const int row = output.tile.row + Sums::warp_row(threadIdx.x, first);
            if (leads) c.store_box<Adds>(patch, row, output.tile.column + Sums::column_of(0, first));
        }
    }
};

}  // namespace ck::hopper
