"""The workbench's tabs. Each has controls for the choices that it shows best, and asks for the details of its view."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import plotly.graph_objects as go

from ckwork import views
from ckwork.config import geometry
from ckwork.model import coalescing, journey
from ckwork.model import lds as lds_model
from ckwork.views import subjects
from ckwork.views.subjects import Launch
from ckwork.widgets import controls
from ckwork.widgets.controls import Offer


class Drawing:
    """One drawing of a page. Each question gives the user's answer, or else the default, and offers a control."""

    def __init__(self, launch: Launch, element: journey.Element, operand: str, answers: Mapping[str, Any]) -> None:
        self.launch, self.scenario, self.element, self.operand = launch, subjects.scenario_of(launch), element, operand
        self.config, self.gpu = self.scenario.config, self.scenario.gpu
        self.offers: list[Offer] = []
        self._answers = answers

    def index(self, name: str, among: range, default: int, tooltip: str, kind: str = "index") -> int:
        value: int = min(self._answers.get(name, default), among[-1])
        self.offers.append(Offer(name, value, among, tooltip, kind))
        return value

    def choice(self, name: str, options: Sequence[Any], tooltip: str, default: Any = None) -> Any:
        value = self._answers.get(name, options[0] if default is None else default)
        self.offers.append(controls.menu(name, value, options, tooltip))
        return value

    def compare(self, label: str, *, default: bool) -> bool:
        value: bool = self._answers.get("compare", default)
        self.offers.append(Offer("compare", value, (), f"Draw {label} side by side", "switch", f"compare {label}"))
        return value

    def side(self) -> geometry.Operand:
        return geometry.operand(self.config, self.choice("operand", "AB", "Whose slab", self.operand).lower())


def _tile_map(ask: Drawing) -> go.Figure:
    own = journey.in_grid(ask.scenario, ask.element).block // ask.scenario.num_cu
    dispatch = ask.index("dispatch", range(ask.scenario.timeline.dispatches), own, "Which num_cu blocks run together")
    compare = ask.compare("the orders", default=True)
    return views.tile_map(ask.launch, dispatch=dispatch, compare=compare, follow=ask.element)


def _schedule(ask: Drawing) -> go.Figure:
    return views.schedule(ask.launch, compare=True, follow=ask.element)


def _block_copy(ask: Drawing) -> go.Figure:
    side = ask.side()
    operand, loads = side.name.upper(), coalescing.loads(ask.config, ask.gpu, side)
    own = journey.of_input(ask.config, ask.gpu, ask.element, operand).load
    wave = ask.index("wave", range(loads.waves), own.wave, "Which wave of the block")
    step = ask.index("step", range(loads.count), own.step, "Which of the wave's loads in one K iteration")
    return views.block_copy(ask.launch, operand=operand, wave=wave, step=step, follow=ask.element)


def _lds(ask: Drawing) -> go.Figure:
    side = ask.side()
    operand = side.name.upper()
    in_lds = journey.of_input(ask.config, ask.gpu, ask.element, operand).lds
    if in_lds is None:
        return views.lds(ask.launch, operand=operand)
    op = ask.choice("access", ("write", "read"), "The block copy's writes, or the matrix instruction's reads")
    accesses, own = lds_model.accesses(ask.config, ask.gpu, side, op), getattr(in_lds, op)
    waves, steps, _ = accesses.addresses.shape
    details: dict[str, Any] = {
        "wave": ask.index("wave", range(waves), own.wave, "Which wave of the block"),
        "step": ask.index("step", range(steps), own.step, "Which of the wave's writes or reads in one K iteration"),
    }
    compare = ask.compare("the layouts", default=False)
    if not compare:
        has_lane = [own.lane in lanes for lanes in accesses.rule.phases]
        details["phase"] = ask.index("phase", range(len(has_lane)), has_lane.index(True), "Which group of lanes")
    return views.lds(ask.launch, operand=operand, op=op, compare=compare, follow=ask.element, **details)


def _matrix_instruction(ask: Drawing) -> go.Figure:
    own = journey.of_output(ask.config, ask.gpu, ask.element).held.lane
    lane = ask.index("lane", range(ask.gpu.wave_size), own, "Whose elements to pick out")
    numbers = ask.choice("numbers", ("lane", "register"), "What the numbers in the picture are")
    return views.matrix_instruction(ask.launch, lane=lane, numbers=numbers, follow=ask.element)


def _pipeline(ask: Drawing) -> go.Figure:
    slabs = ask.choice("slabs", (2, 4, 6, 8), "How many K iterations to draw", default=4)
    compare = ask.compare("the pipelines", default=True)
    return views.pipeline(ask.launch, slabs=slabs, compare=compare, follow=ask.element)


def _c_shuffle(ask: Drawing, *, animate: bool = False) -> go.Figure:
    own = journey.of_output(ask.config, ask.gpu, ask.element)
    passes = 1 if ask.config.epilogue == "direct" else math.prod(geometry.shuffle_passes(ask.config))
    storing = own.store.wave * ask.gpu.wave_size + own.store.lane
    step = ask.index("step", range(passes), own.shuffle_pass, "Which pass", kind="play")
    thread = ask.index("thread", range(ask.config.block_size), storing, "Whose elements to pick out")
    return views.c_shuffle(ask.launch, step=step, thread=thread, animate=animate, follow=ask.element)


def _dequantisation(ask: Drawing) -> go.Figure:
    weight = ask.index("weight", range(-128, 128), -37, "The weight, as a signed byte")
    scale = ask.choice("scale", (0.001, 0.02, 0.1, 0.25, 1.0, 3.0), "Its column's scale", default=0.02)
    return views.dequantisation(ask.launch, weight=weight, scale=scale)


class Page(NamedTuple):
    title: str
    knobs: tuple[str, ...]
    draw: Callable[[Drawing], go.Figure]
    on_hopper: Callable[[Launch], go.Figure] | None = None  # says why there is nothing to draw
    export: Callable[[Drawing], go.Figure] | None = None  # if the saved figure has more than the one shown

    def figure(self, ask: Drawing, *, to_save: bool = False) -> go.Figure:
        if self.on_hopper and ask.config.mainloop == "hopper":
            return self.on_hopper(ask.launch)
        return (self.export if to_save and self.export else self.draw)(ask)


PAGES = {
    "tile_map": Page("Tile map", ("num_cu", "m01", "groups", "gemm_spec"), _tile_map),
    "schedule": Page("Schedule", ("num_cu", "occupancy", "k_batch", "planner", "sk_blocks", "strategy"), _schedule),
    "block_copy": Page(
        "Block copy",
        ("dtype", "a_layout", "b_layout", "a_src_scalar_per_vector", "b_src_scalar_per_vector"),
        _block_copy,
        views.block_copy,
    ),
    "lds": Page("LDS", ("lds_extra", "lds_swizzle"), _lds, views.lds),
    "matrix_instruction": Page(
        "Matrix instruction",
        ("dtype", "m_per_instruction", "block_size"),
        _matrix_instruction,
        views.matrix_instruction,
    ),
    "pipeline": Page("Pipeline", ("mainloop", "pipeline", "num_prefetch", "loop_scheduler"), _pipeline, views.pipeline),
    "c_shuffle": Page(
        "C-shuffle",
        ("epilogue", "op", "c_scalar_per_vector"),
        _c_shuffle,
        views.c_shuffle,
        lambda ask: _c_shuffle(ask, animate=True),
    ),
    "dequantisation": Page("Dequantisation", (), _dequantisation),
}
