// Split-K: CK's gridwise GEMM v2r4 (with the direct store) and DeviceGemmXdlSplitKCShuffle.
//
// A small C has too few tiles to fill a GPU, however deep K is. So k_batch blocks share each tile,
// a slice of K each. The price is that their partial sums have to be added up.
#include "epilogue/outputs.h"
#include "epilogue/reduction.h"
#include "schedule/k_slices.h"
#include "schedule/signals.h"
#include "config.h"  // generated: Cfg, the Config as constants, and Block, its main loop

using namespace ck;

extern "C" __global__ void CK_LAUNCH_BOUNDS(Cfg::block_size, Cfg::waves_per_simd)
split_k(const Block::Arguments problem, const int k_batch, const Workspace workspace) {
    Block block(problem);
    const KSlices<Cfg> slices(problem, k_batch);
    const Segment segment = slices.segment_of(blockIdx.x);

    Block::Sums acc = block.multiply(segment);

    if (k_batch > 1) {
        if constexpr (Cfg::atomic) return block.write(acc, AtomicAdd<Cfg>(problem, segment.tile));

        // Every slice parks its sums, and whichever finishes last adds them up.
        const Partials<Cfg, Block::Sums> partials{workspace};
        const int first_buffer = segment.tile_index * k_batch;
        partials.save(first_buffer + slices.slice_of(blockIdx.x), acc);
        if (!arrives_last(workspace.counters + segment.tile_index, k_batch, block.lds)) return;
        acc = partials.total(first_buffer, k_batch);
    }
    block.write(acc, Store<Cfg>{problem, segment.tile});
}
