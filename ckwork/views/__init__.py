"""The pictures, as plain plotly Figures. Each takes its subject, or a Run, and keywords that pick a detail."""

from __future__ import annotations

import plotly.graph_objects as go

from ckwork.config import geometry
from ckwork.config.config import Config
from ckwork.errors import one_of, whole_number
from ckwork.hardware.targets import Target, target
from ckwork.model import c_shuffle as shuffle_model
from ckwork.model import lds as lds_model
from ckwork.model import schedule as timelines
from ckwork.model.stream_k import MOST_CUS, StreamKPlan
from ckwork.model.tile_map import TileMap
from ckwork.runtime.record import Run
from ckwork.views import _c_shuffle, _lds, _schedule, _tile_map, subjects, theme

__all__ = ["c_shuffle", "lds", "schedule", "tile_map"]

_USE_PORTABLE = "Pass mainloop='portable' to run CK's loop on this GPU, or arch='gfx942' to see it on AMD's."


def tile_map(subject: TileMap | StreamKPlan | Run, *, num_cu: int | None = None, dispatch: int = 0) -> go.Figure:
    """Which block takes which tile, and the panels of A and B that one dispatch of `num_cu` blocks shares.

    `num_cu` is by default the Run's or the plan's, and otherwise an MI300X's. Where stream-K blocks share
    tiles, the picture marks those instead.
    """
    if num_cu is None:
        num_cu = subject.num_cu if isinstance(subject, Run | StreamKPlan) else target("gfx942").num_cu
    num_cu = whole_number("num_cu", num_cu, 1, MOST_CUS)
    remark = ""
    if isinstance(subject, Run):
        remark = subjects.remark_on_blocks(subject)
        subject = subject.plan or subjects.tiles_of(subject)
    if isinstance(subject, StreamKPlan):
        if subject.sk_num_blocks:
            return _tile_map.draw_shared_tiles(subject)
        subject = subject.tile_map
    if not isinstance(subject, TileMap):
        raise subjects.refuse("tile_map", subject, "a ck.tile_map, a ck.stream_k_plan or a Run")
    return _tile_map.draw_dispatch(subject, num_cu, dispatch, remark)


def schedule(subject: StreamKPlan | Run, *, k_batch: int | None = None) -> go.Figure:
    """How stream-K splits its iterations, and its timeline under that of data-parallel.

    `k_batch` adds the timeline of split-K with that many slices. A split-K Run brings its own.
    """
    plan: StreamKPlan | None
    remark = ""
    if isinstance(subject, Run):
        plan, tiles, k_per_block = subject.plan, subjects.tiles_of(subject), subject.config.k_per_block
        remark = subjects.remark_on_blocks(subject)
        k_batch = tiles.k_batch if k_batch is None else k_batch
    elif isinstance(subject, StreamKPlan):
        plan, tiles, k_per_block = subject, subject.tile_map, subject.k_per_block
    else:
        raise subjects.refuse("schedule", subject, "a ck.stream_k_plan or a Run")
    problem = {"k": subject.k, "k_per_block": k_per_block, "num_cu": subject.num_cu}
    drawn = [timelines.data_parallel(tiles, **problem)]
    if k_batch is not None and whole_number("k_batch", k_batch) > 1:
        drawn.append(timelines.split_k(tiles, k_batch=k_batch, **problem))
    if plan is not None:
        drawn.append(timelines.stream_k(plan))
    return _schedule.draw(drawn, plan, remark)


def lds(
    subject: Config | Run,
    *,
    arch: str | None = None,
    operand: str = "A",
    op: str = "write",
    wave: int = 0,
    step: int = 0,
    phase: int = 0,
) -> go.Figure:
    """An operand's slab by bank, and the cycles of one wave's `step`-th LDS "write" or "read" of it."""
    config, gpu = subjects.kernel_of("lds", subject, arch)
    side = geometry.operand(config, one_of("operand", operand, "AB").lower())
    accesses_of = lds_model.writes if one_of("op", op, ("write", "read")) == "write" else lds_model.reads
    if config.mainloop == "hopper":
        return theme.notice("The Hopper loop has no K0 × M × K1 layout: TMA fills its LDS", _USE_PORTABLE)
    if not side.uses_lds:
        why = "No other wave needs a wave's part of it, so that goes straight from global memory to registers."
        return theme.notice(f"{operand} skips LDS in this kernel", why)

    accesses = accesses_of(config, gpu, side)
    waves, steps, _ = accesses.addresses.shape
    wave, step = whole_number("wave", wave, 0, waves - 1), whole_number("step", step, 0, steps - 1)
    layout = [f"lds_extra = {side.lds_extra}", *["XOR"] * side.xor]
    note = (
        f"Wave {wave}, {op} {step} (of 0 to {steps - 1}). The slab is {side.k0} × {side.rows} × {side.k1} "
        f"{side.lds_dtype} with {' and '.join(layout)}. {_layouts_compared(config, gpu)}"
    )
    return _lds.draw(accesses.one(wave, step), lds_model.slab(config, side), phase=phase, note=note)


def _layouts_compared(config: Config, gpu: Target) -> str:
    costs = {name: lds_model.conflict_cycles(other, gpu) for name, other in lds_model.layouts(config).items()}
    listed = ", ".join(f"{name} {written} + {read}" for name, (written, read) in costs.items())
    return f"Cycles that a block loses per K iteration, to writes + reads: {listed}."


def c_shuffle(subject: Config | Run, *, arch: str | None = None, step: int = 0, thread: int = 0) -> go.Figure:
    """Pass `step` of the C-shuffle, or the direct store, with one thread's elements picked out."""
    config, gpu = subjects.kernel_of("c_shuffle", subject, arch)
    if config.mainloop == "hopper":
        return theme.notice("The Hopper loop has an epilogue of its own, not CK's C-shuffle", _USE_PORTABLE)
    return _c_shuffle.draw(shuffle_model.epilogue(config, gpu), step=step, thread=thread)
