// fp16 activations times 8-bit weights on Hopper, for few rows. mainloop/hopper_weights.h has the ideas.
#include "schedule/persistent.h"
#include "config.h"  // generated: Cfg, the Config as constants, and Block, its main loop

using namespace ck;

extern "C" __global__ void CK_LAUNCH_BOUNDS(Cfg::block_size, Cfg::waves_per_simd)
fpa_intb(const CK_IN_PLACE Block::Arguments problem, const f16* scale_per_column) {
    Block block(problem);
    const PersistentTiles<Cfg> tiles(problem);
    block.split_off_loader(tiles);

    for (int i = 0; i < tiles.count(); i++) {
        const Segment segment = tiles[i];
        block.tracer.identify(Role::DataParallel, segment.tile_index);
        block.write(block.multiply(segment, scale_per_column), Store<Cfg>{problem, segment.tile});
    }
}
