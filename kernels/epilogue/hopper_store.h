// Hopper's C-shuffle. Each warp turns its own 16 rows round in LDS, 64 columns at a time, and TMA
// stores them in the background. Two patches take turns, so one is filled while the other drains.
#pragma once
#include "epilogue/hopper_sums.h"
#include "epilogue/outputs.h"

namespace ck::hopper {

constexpr int sums_per_pass = 16 * row_elements / 32;

// Where a 16-byte chunk of a row lies in a patch, under TMA's swizzle.
CK_DEVICE u32 chunk_in(u32 patch, u32 row, u32 chunk) { return patch + row * row_bytes + (chunk ^ row % 8) * 16; }

// This lane's address for moving one 16 x 16 square of a patch to or from the warp's registers.
CK_DEVICE u32 square_in(u32 patch, int square) { return chunk_in(patch, threadIdx.x % 16, 2 * square + threadIdx.x % 32 / 16); }

// The part of one D that a warp needs in one pass.
template <class Cfg, class D> struct DPatch {
    using Type = typename D::Type;
    using Sums = WarpgroupSums<Cfg>;
    // A 16-bit D loads in whole rows and is turned round in the patch. Others load in pairs, as the sums lie.
    static constexpr bool loads_rows = sizeof(Type) == 2;
    static constexpr int width = loads_rows ? 8 : 2, loads = sums_per_pass / width;
    Vec<Type, width> loaded[loads];

    CK_DEVICE DPatch(const Store<Cfg>& output, int first_sum) : loaded{} {
        const int lane = threadIdx.x % 32;
        CK_UNROLL for (int i = 0; i < loads; i++) {
            const int sum = first_sum + width * i;
            const int row = loads_rows ? Sums::warp_row(threadIdx.x, sum) + 4 * i + lane / 8 : Sums::row_of(threadIdx.x, sum);
            const int column = loads_rows ? Sums::column_of(0, first_sum) + lane % 8 * 8 : Sums::column_of(threadIdx.x, sum);
            if (output.is_inside(row, column))
                loaded[i] = load<width>(output.template at<Type>(output.problem.ds[D::index], row, column));
        }
    }

    // Afterwards the values are in the order of the sums.
    CK_DEVICE void turn_round(u32 patch) {
        if constexpr (loads_rows) {
            const u32 lane = threadIdx.x % 32;
            CK_UNROLL for (int i = 0; i < loads; i++) store(lds_pointer<Type>(chunk_in(patch, 4 * i + lane / 8, lane % 8)), loaded[i]);
            __syncwarp();
            CK_UNROLL for (int i = 0; i < loads; i++) loaded[i].packed = load_blocks(square_in(patch, i));
            __syncwarp();
        }
    }

    CK_DEVICE Vec<Type, 2> pair(int i) const { return loaded[2 * i / width].template part<2>(i % (width / 2)); }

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

    CK_DEVICE void turn_round(u32 patch) { (DPatch<Cfg, Ds>::turn_round(patch), ...); }

    CK_DEVICE u32 apply_op(const Store<Cfg>& output, Vec<float, 2> sums, int pair) const {
        return output.apply_op(sums, static_cast<const DPatch<Cfg, Ds>&>(*this).pair(pair)...).packed[0];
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
            DPatches<Cfg> ds = next_ds;  // the Ds load one pass ahead
            if (first + sums_per_pass < Sums::size) next_ds = DPatches<Cfg>(output, first + sums_per_pass);

            const u32 patch = patches + (threadIdx.x / 32 * 2 + turn) * patch_bytes;
            if (leads) wait_for_stores<1>();
            __syncwarp();
            ds.turn_round(patch);
            CK_UNROLL for (int square = 0; square < 4; square++) {
                Words<4> blocks;
                CK_UNROLL for (int i = 0; i < 4; i++)
                    blocks[i] = ds.apply_op(output, acc.pair_from(first + 8 * square + 2 * i), 4 * square + i);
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
