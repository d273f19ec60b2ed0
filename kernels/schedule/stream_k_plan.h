// The stream-K schedule: CK's BlockToCTileMap_GemmStreamK.
//
// Lay the K iterations of the first few tiles end to end, and cut that line into near-equal ranges:
//
//     tiles    |------ 0 ------|------ 1 ------|
//     blocks   |--- 0 ----|---- 1 ---|--- 2 ---|
//     buffers  |--- 0 ----|- 1 |- 2 -|--- 3 ---|     one per segment
//
// The host decides how many tiles and blocks take part. Each block works out the rest from its index.
#pragma once
#include "schedule/tile_map.h"

namespace ck {

struct StreamKPlan {
    int sk_tiles, sk_num_blocks, sk_num_big_blocks;
    int k_iters_per_tile, k_iters_per_big_block;  // the other stream-K blocks do one fewer
    int dp_start_block_idx, reduction_start_block_idx;
    int total_acc_buffers;
    int big_period, small_period;  // iterations after which a block's edge meets a tile's edge again

    CK_DEVICE Role role_of(int block) const {
        if (block < sk_num_blocks) return Role::StreamK;
        if (block < dp_start_block_idx) return Role::Padding;
        return block < reduction_start_block_idx ? Role::DataParallel : Role::Reduction;
    }

    CK_DEVICE int first_iteration_of(int block) const {
        return block * (k_iters_per_big_block - 1) + smaller(block, sk_num_big_blocks);
    }

    CK_DEVICE int block_of(int iteration) const {
        const int past_big = iteration - sk_num_big_blocks * k_iters_per_big_block;
        return past_big < 0 ? iteration / k_iters_per_big_block
                            : sk_num_big_blocks + past_big / (k_iters_per_big_block - 1);
    }

    // The number of segments before iteration `first` of a stream-K tile, where a segment starts.
    CK_DEVICE int buffer_of(int tile, int first = 0) const {
        const int before = tile * k_iters_per_tile + first, after = sk_tiles * k_iters_per_tile - before;
        if (before <= sk_num_big_blocks * k_iters_per_big_block) return cuts(before, k_iters_per_big_block, big_period);
        // Small blocks line up with the end of the line, not with its start.
        return total_acc_buffers - cuts(after, k_iters_per_big_block - 1, small_period);
    }

  private:
    // Block edges plus tile edges, less those that are both.
    CK_DEVICE int cuts(int length, int per_block, int period) const {
        return ceil_div(length, per_block) + ceil_div(length, k_iters_per_tile) - ceil_div(length, period);
    }
};

// The range of a stream-K or data-parallel block, cut at the tiles' edges. The last segment comes first, as in CK.
template <class Cfg> struct StreamKSegments {
    TileMap<Cfg> tiles;
    int per_tile, first_tile, begin, end;  // iterations count from the start of first_tile

    CK_DEVICE StreamKSegments(const Problem<Cfg>& problem, const StreamKPlan& plan, int block)
        : tiles(problem), per_tile(plan.k_iters_per_tile) {
        if (plan.role_of(block) == Role::StreamK) {
            first_tile = plan.first_iteration_of(block) / per_tile;
            begin = plan.first_iteration_of(block) - first_tile * per_tile;
            end = plan.first_iteration_of(block + 1) - first_tile * per_tile;
        } else {
            first_tile = plan.sk_tiles + block - plan.dp_start_block_idx;
            begin = 0;
            end = per_tile;
        }
    }

    CK_DEVICE int count() const { return ceil_div(end, per_tile); }

    CK_DEVICE Segment operator[](int i) const {
        const int offset = count() - 1 - i, start = offset * per_tile;
        const int first = larger(begin - start, 0), last = smaller(end - start, per_tile);
        return {first_tile + offset, tiles[first_tile + offset], {first, last - first}};
    }
};

}  // namespace ck
