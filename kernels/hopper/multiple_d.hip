// E = op(A x B, D0, D1, ...) with the Hopper main loop. The tiles are those of ../multiple_d.hip, but the
// blocks are persistent, so the next tile's loads are under way while this one is stored.
#include "schedule/persistent.h"
#include "config.h"  // generated: Cfg, the Config as constants, and Block, its main loop

using namespace ck;

extern "C" __global__ void CK_LAUNCH_BOUNDS(Cfg::block_size, Cfg::waves_per_simd)
multiple_d(const CK_IN_PLACE Block::Arguments problem) {
    Block block(problem);
    const PersistentTiles<Cfg> tiles(problem);
    block.split_off_loader(tiles);

    for (int i = block.team(); i < tiles.count(); i += Block::teams) {
        const Segment segment = tiles[i];
        block.tracer.identify(Role::DataParallel, segment.tile_index);
        const Store<Cfg> output{problem, segment.tile};
        const hopper::DShares<Cfg> ds(output);  // they arrive during the K loop
        block.write(block.multiply(segment), output, ds);
    }
}
