// The plain schedule: a block takes whole tiles, all the way through K.
#pragma once
#include "schedule/tile_map.h"

namespace ck {

template <class Cfg> struct DataParallel {
    TileMap<Cfg> tiles;
    int iterations;

    explicit CK_DEVICE DataParallel(const Problem<Cfg>& problem)
        : tiles(problem), iterations(ceil_div(problem.k, Cfg::k_per_block)) {}

    // One tile per block, unless the blocks are persistent: then a small grid goes round until all are done.
    CK_DEVICE int count() const { return Cfg::persistent ? turns_among(tiles.count()) : 1; }

    CK_DEVICE Segment operator[](int i) const {
        const int index = piece_at_turn(i);
        return {index, tiles[index], {0, iterations}};
    }
};

}  // namespace ck
