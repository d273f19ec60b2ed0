// The three schedules for persistent blocks: a grid that just fills the GPU goes round the same work.
#pragma once
#include "schedule/data_parallel.h"
#include "schedule/k_slices.h"
#include "schedule/stream_k_plan.h"

namespace ck {

// A persistent block takes every gridDim.x-th piece of work, starting with its own number.
CK_DEVICE int piece_at_turn(int turn) { return blockIdx.x + turn * gridDim.x; }
CK_DEVICE int turns_among(int pieces) { return ceil_div(larger(0, pieces - int(blockIdx.x)), gridDim.x); }

template <class Cfg> struct PersistentTiles : DataParallel<Cfg> {
    explicit CK_DEVICE PersistentTiles(const Problem<Cfg>& problem) : DataParallel<Cfg>(problem) {}

    CK_DEVICE int count() const { return turns_among(this->tiles.count()); }
    CK_DEVICE Segment operator[](int i) const { return this->segment_of(piece_at_turn(i)); }
};

template <class Cfg> struct PersistentSlices : KSlices<Cfg> {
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
};

}  // namespace ck
