// The three schedules for persistent blocks: a grid that just fills the GPU goes round the same work.
#pragma once
#include "schedule/data_parallel.h"
#include "schedule/k_slices.h"
#include "schedule/stream_k_plan.h"

namespace ck {

// A persistent block takes every gridDim.x-th piece of work, starting with its own number.
CK_DEVICE int piece_at_turn(int turn) { return blockIdx.x + turn * gridDim.x; }
CK_DEVICE int turns_among(int pieces) { return ceil_div(larger(0, pieces - int(blockIdx.x)), gridDim.x); }

// Iteration i of a tile multiplies slab i of K.
struct InPlanOrder {
    CK_DEVICE int first_slab_of(Segment segment) const { return segment.k_range.first; }
};

template <class Cfg> struct PersistentTiles : DataParallel<Cfg>, InPlanOrder {
    explicit CK_DEVICE PersistentTiles(const Problem<Cfg>& problem) : DataParallel<Cfg>(problem) {}

    CK_DEVICE int count() const { return turns_among(this->tiles.count()); }
    CK_DEVICE Segment operator[](int i) const { return this->segment_of(piece_at_turn(i)); }
};

template <class Cfg> struct PersistentSlices : KSlices<Cfg>, InPlanOrder {
    int pieces;

    CK_DEVICE PersistentSlices(const Problem<Cfg>& problem, int k_batch)
        : KSlices<Cfg>(problem, k_batch), pieces(this->tiles.count() * k_batch) {}

    CK_DEVICE int count() const { return turns_among(pieces); }
    CK_DEVICE Segment operator[](int i) const { return this->segment_of(piece_at_turn(i)); }
};

// A block does its stream-K range, if it has one, and then takes its turns at the data-parallel tiles.
template <class Cfg> struct PersistentStreamK {
    const Problem<Cfg>& problem;
    const StreamKPlan& plan;
    int shared_count;

    CK_DEVICE PersistentStreamK(const Problem<Cfg>& problem, const StreamKPlan& plan)
        : problem(problem), plan(plan),
          shared_count(blockIdx.x < plan.sk_num_blocks ? StreamKSegments<Cfg>(problem, plan, blockIdx.x).count() : 0) {}

    CK_DEVICE int count() const {
        return shared_count + turns_among(plan.reduction_start_block_idx - plan.dp_start_block_idx);
    }

    // The block of the plan that segment `i` belongs to.
    CK_DEVICE int index_of(int i) const {
        return i < shared_count ? blockIdx.x : plan.dp_start_block_idx + piece_at_turn(i - shared_count);
    }

    CK_DEVICE Segment operator[](int i) const {
        return StreamKSegments<Cfg>(problem, plan, index_of(i))[i < shared_count ? i : 0];
    }

    // Blocks share slabs in L2 only while they are at the same k. Those that lie wholly inside a tile would each
    // start somewhere else. So they move up to the start of K, and the tile's first segment goes behind them.
    CK_DEVICE int first_slab_of(Segment segment) const {
        const int first = segment.k_range.first, start = segment.tile_index * plan.k_iters_per_tile;
        if (first + segment.k_range.count == plan.k_iters_per_tile) return first;
        const int first_length = plan.first_iteration_of(plan.block_of(start) + 1) - start;
        const int last_begins = plan.first_iteration_of(plan.block_of(start + plan.k_iters_per_tile - 1)) - start;
        return (first == 0 ? last_begins : first) - first_length;
    }
};

}  // namespace ck
