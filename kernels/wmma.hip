// A GEMM for Radeon GPUs: CK's DeviceGemmWmma_CShuffle.
//
// There a wave has 32 lanes, and the instruction is the 16 x 16 x 16 WMMA of target/rdna.h. LDS is
// for sharing between waves. If the waves are stacked in one column, no two need the same rows of
// A, and A can skip LDS altogether. The same goes for B when they sit in one row.
#include "epilogue/outputs.h"
#include "schedule/data_parallel.h"
#include "config.h"  // generated: Cfg, the Config as constants, and Block, its main loop

using namespace ck;

template <class Side> using Feed = Choose<Side::uses_lds, ThroughLds<Cfg, Side>, StraightToRegisters<Cfg, Side>>;

extern "C" __global__ void CK_LAUNCH_BOUNDS(Cfg::block_size, Cfg::waves_per_simd)
wmma(const Block::Arguments problem) {
    Block block(problem);
    const Segment segment = DataParallel<Cfg>(problem).segment_of(blockIdx.x);

    Feed<Cfg::A> a(problem, segment.tile, block.lds);
    Feed<Cfg::B> b(problem, segment.tile, block.lds);
    block.write(block.multiply(segment, a, b), Store<Cfg>{problem, segment.tile});
}
