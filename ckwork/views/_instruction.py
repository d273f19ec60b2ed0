"""Which lane holds which element of a matrix instruction's operands."""

from __future__ import annotations

import numpy as np
import plotly.graph_objects as go

from ckwork.hardware.instructions import LaneMap, MatrixInstruction
from ckwork.model.arrays import ceil_div
from ckwork.views import marks, theme
from ckwork.views.theme import Spec

_GAP = 0.08  # between panels, as a share of the width
_MOST_LABELLED_COLUMNS = 56


def draw(instruction: MatrixInstruction) -> go.Figure:
    """A, B and D side by side, each element numbered with its lane."""
    m, n, k = instruction.m, instruction.n, instruction.k
    operands = (
        ("A", instruction.a, (m, k), ("m", "k"), theme.OPERAND["A"]),
        ("B", instruction.b, (k, n), ("k", "n"), theme.OPERAND["B"]),
        ("D", instruction.d, (m, n), ("m", "n"), theme.OPERAND["C"]),
    )
    traces: list[Spec] = []
    layout: Spec = {"annotations": []}
    left, tallest = 0.0, max(m, k)
    for panel, (name, lanes, (rows, columns), (down, across), colour) in enumerate(operands, start=1):
        right = min(left + (1 - 2 * _GAP) * columns / (k + 2 * n), 1)
        drawn = _operand(lanes, (rows, columns), colour, is_labelled=k + 2 * n <= _MOST_LABELLED_COLUMNS)
        traces += [trace | marks.on(panel) for trace in drawn] + [marks.key(f"lane 0's part of {name}", colour)]
        x = theme.axis(across, domain=[left, right], range=[-0.5, columns - 0.5], dtick=max(columns // 4, 1))
        y = theme.axis(down, domain=[1 - rows / tallest, 1], range=[rows - 0.5, -0.5], dtick=ceil_div(rows, 4))
        layout |= marks.panel_axes(panel, x, y)
        layout["annotations"].append(theme.caption(f"{name}: {rows} × {columns}", x=left, y=1))
        left = right + _GAP

    a, b, d = (sum(slot is not None for slot in lanes[0]) for _, lanes, *_ in operands)
    time = f", in {instruction.cycles} cycles" if instruction.cycles else ""
    return theme.figure(
        traces,
        title=f"Each of {instruction.wave_size} lanes holds {a} of A, {b} of B and {d} of the sums in D",
        note=f"{instruction.name} on {instruction.target.name} does D += A × B{time}. Light and dark tell "
        "neighbouring lanes apart. Point at an element for its lane and its place in the lane's registers.",
        height=18 * min(tallest, 20),
        **layout,
    )


def _operand(lanes: LaneMap, shape: tuple[int, int], colour: str, *, is_labelled: bool) -> list[Spec]:
    lane, element = np.empty(shape, np.int64), np.empty(shape, np.int64)
    for holder, slots in reversed(list(enumerate(lanes))):  # where two lanes hold an element, show the first
        for index, place in enumerate(slots):
            if place is not None:
                lane[place], element[place] = holder, index
    kinds = np.where(lane == 0, 2, marks.chequer(lane))
    hover = marks.hover("(%{{y}}, %{{x}}) is element {element} of lane {lane}", lane=lane, element=element)
    traces = [marks.cells(kinds, [theme.FAINT, theme.SHADED, colour], **hover)]
    if is_labelled:
        for where, ink in ((lane == 0, theme.INK), (lane != 0, theme.TEXT)):
            traces.append(marks.cell_labels(lane, where, ink, size=8))
    return traces
