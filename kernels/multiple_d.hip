// E = op(A x B, D0, D1, ...): CK's DeviceGemmMultipleD_Xdl_CShuffle.
//
// The plainest of the five, and the one to read first. A block takes a tile of the output and
// multiplies its way through K. Bias, residual and activation are applied while the sums are still
// on the chip, which saves writing the product out and reading it back.
#include "epilogue/outputs.h"
#include "schedule/data_parallel.h"
#include "config.h"  // generated: Cfg, the Config as constants, and Block, its main loop

using namespace ck;

extern "C" __global__ void CK_LAUNCH_BOUNDS(Cfg::block_size, Cfg::waves_per_simd)
multiple_d(const Block::Arguments problem) {
    Block block(problem);
    const Segment segment = DataParallel<Cfg>(problem).segment_of(blockIdx.x);

    const Block::Sums acc = block.multiply(segment);
    block.write(acc, Store<Cfg>{problem, segment.tile});
}
