// Hopper's C-shuffle. Each warp turns its own 16 rows round in LDS, 64 columns at a time, and TMA
// stores them in the background. Two patches take turns, so one is filled while the other drains.
#pragma once
#include "epilogue/outputs.h"
#include "target/hopper.h"

namespace ck::hopper {

// A thread's sums. They come in pairs of neighbouring columns: one in its upper row, then one 8 rows down.
template <class Cfg> struct WarpgroupSums {
    using Type = float;
    static constexpr int per_piece = Cfg::n_per_block / 2, size = Cfg::m_repeat * per_piece;

    float piece[Cfg::m_repeat][per_piece];

    CK_DEVICE float& operator[](int i) { return piece[i / per_piece][i % per_piece]; }
    CK_DEVICE float operator[](int i) const { return piece[i / per_piece][i % per_piece]; }
    CK_DEVICE void set(int i, float x) { (*this)[i] = x; }

    static CK_DEVICE int warpgroup() { return __shfl_sync(~0u, threadIdx.x / warpgroup_size, 0); }
    static CK_DEVICE int warp_row(int m) {
        return (threadIdx.x / warpgroup_size * Cfg::m_repeat + m) * 64 + threadIdx.x % warpgroup_size / 32 * 16;
    }
    static CK_DEVICE int row_of(int m, int pair) { return warp_row(m) + threadIdx.x % 32 / 4 + pair % 2 * 8; }
    static CK_DEVICE int column_of(int pair) { return pair / 2 * 8 + threadIdx.x % 4 * 2; }

    CK_DEVICE Vec<float, 2> pair(int m, int index) const {
        Vec<float, 2> both{};
        CK_UNROLL for (int i = 0; i < 2; i++) both.set(i, piece[m][2 * index + i]);
        return both;
    }
};

template <class Cfg> struct TmaStore {
    using Sums = WarpgroupSums<Cfg>;
    static constexpr int patch_bytes = 16 * row_bytes, bytes = Cfg::m_waves * 4 * 2 * patch_bytes;

    u32 patches;
    int turn = 0;

    CK_DEVICE void write(const Sums& acc, const Store<Cfg>& output, const TensorMap& c) {
        const int lane = threadIdx.x % 32;
        CK_UNROLL for (int m = 0; m < Cfg::m_repeat; m++)
            CK_UNROLL for (int pass = 0; pass < Cfg::n_per_block / row_elements; pass++, turn ^= 1) {
                const u32 patch = patches + (threadIdx.x / 32 * 2 + turn) * patch_bytes;
                if (lane == 0) wait_for_stores<1>();
                __syncwarp();
                fill(patch, acc, output, m, pass);
                show_lds_to_tma();
                __syncwarp();
                if (lane == 0) c.store_box(patch, output.tile.row + Sums::warp_row(m), output.tile.column + pass * row_elements);
            }
    }

  private:
    static CK_DEVICE void fill(u32 patch, const Sums& acc, const Store<Cfg>& output, int m, int pass) {
        const int row = threadIdx.x % 16, half = threadIdx.x % 32 / 16;
        CK_UNROLL for (int square = 0; square < 4; square++) {  // of 16 x 16
            Words<4> blocks{};
            CK_UNROLL for (int i = 0; i < 4; i++) {
                const int pair = pass * 16 + square * 4 + i, at_row = Sums::row_of(m, pair), at_column = Sums::column_of(pair);
                // TMA clips the store at the edges of C, but the Ds must not be read beyond them.
                if (Cfg::num_d == 0 || output.is_inside(at_row, at_column))
                    blocks[i] = output.finish(at_row, at_column, acc.pair(m, pair), typename Cfg::Ds{}).packed[0];
            }
            store_blocks(patch + row * row_bytes + ((2 * square + half) ^ row % 8) * 16, blocks);
        }
    }
};

}  // namespace ck::hopper
