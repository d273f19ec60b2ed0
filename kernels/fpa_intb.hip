// fp16 activations times 8-bit weights: CK's DeviceFpAintBGemm_Wmma_CShuffle.
//
// With few rows of A, the time goes into reading B, and 8-bit weights halve those bytes. They become
// fp16 once per block, between the registers and LDS. From there on this is an ordinary fp16 GEMM.
#include "epilogue/outputs.h"
#include "mainloop/dequantise.h"
#include "schedule/data_parallel.h"
#include "config.h"  // generated: Cfg, the Config as constants, and Block, its main loop

using namespace ck;

extern "C" __global__ void CK_LAUNCH_BOUNDS(Cfg::block_size, Cfg::waves_per_simd)
fpa_intb(const Block::Arguments problem, const f16* scale_per_column) {
    Block block(problem);
    const Segment segment = DataParallel<Cfg>(problem).segment_of(blockIdx.x);
    const Dequantise<Cfg> dequantise(scale_per_column, problem.n, segment.tile);

    ThroughLds<Cfg, Cfg::A> a(problem, segment.tile, block.lds);
    ThroughLds<Cfg, Cfg::B, Dequantise<Cfg>> b(problem, segment.tile, block.lds, dequantise);
    block.write(block.multiply(segment, a, b), Store<Cfg>{problem, segment.tile});
}
