"""How a block's accumulators reach global memory: through LDS a patch at a time, or directly."""

from __future__ import annotations

import numpy as np
import plotly.graph_objects as go

from ckwork.errors import whole_number
from ckwork.model.arrays import Indices, ceil_div
from ckwork.model.c_shuffle import Epilogue
from ckwork.views import marks, theme
from ckwork.views.theme import Spec, counted

_HEIGHT = 250
_DOMAINS = ([0, 0.27], [0.365, 0.635], [0.73, 1])
_MOST_CELLS = 128 * 128  # with hover text


def draw(epilogue: Epilogue, *, step: int, thread: int, origin: str = "model") -> go.Figure:
    """Pass `step`, with the elements of one thread picked out."""
    thread = whole_number("thread", thread, 0, epilogue.block_size - 1)
    step = whole_number("step", step, 0, len(epilogue.passes) - 1)
    if epilogue.storing_thread is None:
        return _direct(epilogue, thread, origin)
    corner = epilogue.passes[step]
    panels = (
        ("the block's tile, pass by pass", _passes(epilogue, step), epilogue.tile, (0, 0)),
        (
            "1. lanes write the patch to LDS",
            _owners(epilogue, epilogue.writing_thread, thread, corner, "written"),
            epilogue.patch,
            corner,
        ),
        (
            "2. threads read it back and store",
            _owners(epilogue, epilogue.storing_thread, thread, corner, "stored"),
            epilogue.patch,
            corner,
        ),
    )
    traces: list[Spec] = []
    layout: Spec = {"annotations": []}
    for panel, (heading, drawn, shape, first) in enumerate(panels, start=1):
        traces += [trace | marks.on(panel) for trace in drawn]
        layout |= _axes(panel, shape, first, _DOMAINS[panel - 1])
        layout["annotations"].append(theme.caption(heading, x=_DOMAINS[panel - 1][0], y=1))

    values = epilogue.writing_thread.size // epilogue.block_size
    title = (
        f"Each pass: a lane writes {counted(values, 'scattered value')}, a thread makes "
        f"{counted(epilogue.stores_per_pass, 'store')} of {epilogue.store_bytes} bytes"
    )
    note = (
        f"Pass {step} (of 0 to {len(epilogue.passes) - 1}) moves a {_size(epilogue.patch)} patch of the "
        f"{_size(epilogue.tile)} tile through {epilogue.lds_bytes:,} bytes of LDS, with a barrier before each step. "
        "Light and dark tell neighbouring threads apart."
    )
    traces += [marks.key("this pass", theme.OPERAND["C"]), marks.key("done", theme.SHADED), *_keys(epilogue, thread)]
    return theme.figure(traces, title=title, note=note, height=_HEIGHT, origin=origin, **layout)


def _direct(epilogue: Epilogue, thread: int, origin: str) -> go.Figure:
    values = epilogue.writing_thread.size // epilogue.block_size
    return theme.figure(
        [*_owners(epilogue, epilogue.writing_thread, thread, (0, 0), "stored"), *_keys(epilogue, thread)],
        title=f"No shuffle: each lane stores its {values} scattered values {epilogue.store_bytes} bytes at a time",
        note=f"The {_size(epilogue.tile)} tile goes straight from the accumulators to global memory, with no LDS and "
        "no barrier. Light and dark tell neighbouring threads apart.",
        height=400,
        origin=origin,
        **_axes(1, epilogue.tile, (0, 0), [0, 0.6]),
    )


def _size(shape: tuple[int, int]) -> str:
    return f"{shape[0]} × {shape[1]}"


def _axes(panel: int, shape: tuple[int, int], first: tuple[int, int], domain: list[float]) -> Spec:
    (rows, columns), (top, left) = shape, first
    x = theme.axis("column", domain=domain, range=[left - 0.5, left + columns - 0.5], dtick=ceil_div(columns, 4))
    y = theme.axis("row", range=[top + rows - 0.5, top - 0.5], dtick=ceil_div(rows, 4))
    return marks.panel_axes(panel, x, y)


def _keys(epilogue: Epilogue, thread: int) -> list[Spec]:
    waves, colours = epilogue.block_size // epilogue.wave_size, len(theme.PEERS)
    keys = [
        marks.key(f"wave {wave}" + ", …" * (wave + colours < waves), colour)
        for wave, colour in zip(range(waves), theme.PEERS, strict=False)
    ]
    return [*keys, marks.key(f"thread {thread}", theme.PICKED)]


def _passes(epilogue: Epilogue, step: int) -> list[Spec]:
    (rows, columns), order = epilogue.patch, np.arange(len(epilogue.passes))
    top, left = np.array(epilogue.passes).T
    down, across = top // rows, left // columns
    number = np.empty((down.max() + 1, across.max() + 1), np.int64)
    number[down, across] = order
    place = {"x0": (columns - 1) / 2, "dx": columns, "y0": (rows - 1) / 2, "dy": rows}
    colours = [theme.SHADED, theme.OPERAND["C"], theme.FAINT]
    x, y = left + place["x0"], top + place["y0"]
    return [
        marks.cells(np.sign(number - step) + 1, colours, gap=2, **place, **marks.hover("pass {n}", n=number)),
        marks.path(x, y + rows / 4, "order of the passes", showlegend=False),
        marks.labels(x[order != step] - columns / 5, y[order != step], order[order != step], theme.TEXT, 13),
        marks.labels(x[step] - columns / 5, y[step], step, size=13),
    ]


def _owners(epilogue: Epilogue, owner: Indices, thread: int, corner: tuple[int, int], verb: str) -> list[Spec]:
    """Colours each element by its thread's wave, in a chequer of the threads' own pieces."""
    wave, lane = np.divmod(owner, epilogue.wave_size)
    kinds = wave % len(theme.PEERS) * 2 + marks.chequer(owner)
    colours = [shade for colour in theme.PEERS for shade in (colour, theme.darker(colour))]
    place = f"row %{{{{y}}}}, column %{{{{x}}}}<br>{verb} by"
    hover = marks.hover(place + " thread {thread}", thread=owner)
    if owner.size <= _MOST_CELLS:
        hover = marks.hover(place + " thread {thread}: wave {wave}, lane {lane}", thread=owner, wave=wave, lane=lane)
    row, column = np.argwhere(owner == thread).T + np.array(corner)[:, None]
    edges = column - 0.5, column + 0.5, row - 0.5, row + 0.5
    return [
        marks.cells(kinds.astype(np.int8), colours, gap=0, y0=corner[0], x0=corner[1], **hover),
        marks.boxes(*edges, theme.PICKED, line={"color": theme.PICKED, "width": 1}, name=f"{verb} by the thread"),
    ]
