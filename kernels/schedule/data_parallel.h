// The plain schedule: a block takes one whole tile, all the way through K.
#pragma once
#include "schedule/tile_map.h"

namespace ck {

template <class Cfg> struct DataParallel {
    TileMap<Cfg> tiles;
    int iterations;

    explicit CK_DEVICE DataParallel(const Problem<Cfg>& problem)
        : tiles(problem), iterations(ceil_div(problem.k, Cfg::k_per_block)) {}

    CK_DEVICE Segment segment_of(int block) const { return {block, tiles[block], {0, iterations}}; }
};

}  // namespace ck
