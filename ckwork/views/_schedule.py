"""Timelines of the compute units on one axis, under the way that stream-K cuts up its iterations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from ckwork.model.arrays import ceil_div
from ckwork.model.schedule import ROLES, Timeline
from ckwork.model.stream_k import StreamKPlan
from ckwork.views import marks, theme
from ckwork.views.theme import Spec, counted

ROLE_NAMES = {
    "data_parallel": "data-parallel",
    "split_k": "K slice",
    "stream_k": "stream-K",
    "padding": "padding block",
    "reduction": "reduction block",
}
_SYMBOLS = {"padding": "x", "reduction": "diamond"}  # the roles that do no iterations
_WHY_NOT = {
    "no_gain": "CK's planner shares no tile: adding up partial sums would cost what sharing saves",
    "no_candidates": "CK's planner shares no tile: it finds no number of blocks to try",
    "no_leftover": "No tile is shared: the tiles fill the compute units evenly",
    "override": "No tile is shared, because sk_blocks is 0",
}
_MOST_SEGMENTS, _MOST_ROWS, _MOST_LABELLED_ROWS = 1000, 48, 16  # beyond these, neighbours are merged
_MOST_IN_SPLIT = 24
_SPLIT_HEIGHT, _AFTER_SPLIT, _BETWEEN = 56, 76, 34  # pixels


def draw(timelines: Sequence[Timeline], plan: StreamKPlan | None = None, remark: str = "") -> go.Figure:
    """The last timeline is the one in question, and the first is what it is compared with."""
    last = timelines[-1]
    if not last.duration:
        return theme.notice("There is nothing to schedule", "m, n or k is 0, so no block has an iteration to do.")
    longest = max(timeline.duration for timeline in timelines)
    timeline_height = min(max(20 * last.num_cu, 60), 160)
    has_split = plan is not None and plan.sk_num_blocks > 0
    height = len(timelines) * (timeline_height + _BETWEEN) - _BETWEEN + has_split * (_SPLIT_HEIGHT + _AFTER_SPLIT)

    traces: list[Spec] = []
    layout: Spec = {"annotations": []}
    for panel, timeline in enumerate(reversed(timelines), start=1):  # from the bottom up
        bottom = (panel - 1) * (timeline_height + _BETWEEN) / height
        top = min(bottom + timeline_height / height, 1)
        traces += [trace | marks.on(panel) for trace in _timeline(timeline, longest)]
        x = theme.axis(f"time, in {last.unit}") if panel == 1 else theme.axis(matches="x", showticklabels=False)
        y = theme.axis("CU", domain=[bottom, top], range=[last.num_cu - 0.5, -0.5], dtick=ceil_div(last.num_cu, 8))
        layout |= marks.panel_axes(panel, x | {"range": [-0.012 * longest, 1.012 * longest]}, y)
        layout["annotations"].append(theme.caption(_summary(timeline), x=0, y=top))
    if plan is not None and has_split:
        panel = len(timelines) + 1
        split, shown = _split(plan)
        traces += [trace | marks.on(panel) for trace in split]
        x = theme.axis("K iterations of the shared tiles, end to end", range=[-0.012 * shown, 1.012 * shown])
        y = theme.axis(domain=[1 - _SPLIT_HEIGHT / height, 1], range=[1.5, -0.5])
        layout |= marks.panel_axes(panel, x, y | {"tickvals": [0, 1], "ticktext": ["tile", "block"]})
        layout["annotations"].append(theme.caption(_split_summary(plan, shown), x=0, y=1))

    present = {ROLES[role] for timeline in timelines for role in np.unique(timeline.role)}
    traces += [_key(role) for role in ROLE_NAMES if role in present] + [marks.key("idle", theme.FAINT)]
    title, note = _title(timelines, plan), _note(last) + remark
    return theme.figure(traces, title=title, note=note, height=height, origin=last.origin, **layout)


def _percent(use: float) -> str:
    return f"{use:.1%}".replace(".0%", "%")


def _title(timelines: Sequence[Timeline], plan: StreamKPlan | None) -> str:
    first, last = timelines[0], timelines[-1]
    if plan is not None and plan.outcome in _WHY_NOT and not plan.sk_num_blocks:
        return _WHY_NOT[plan.outcome]
    title = f"{last.name[0].upper()}{last.name[1:]} keeps the CUs {_percent(last.use)} busy"
    return title if last is first else f"{title}, and {first.name} {_percent(first.use)}"


def _note(timeline: Timeline) -> str:
    sentences = []
    if timeline.origin == "model":
        sentences.append("Blocks that share a CU are drawn in turn; stores and reductions take no time.")
    if not _is_detailed(timeline):
        sentences.append("Neighbouring blocks of one role are merged.")
    elif timeline.num_cu <= _MOST_LABELLED_ROWS:
        sentences.append("The number on a bar is its tile.")
    return " ".join(sentences)


def _summary(timeline: Timeline) -> str:
    blocks = counted(timeline.block_count, "block")
    return f"{timeline.name}: {blocks}, done at {timeline.duration:,.0f}, CUs {_percent(timeline.use)} busy"


def _marker(role: str) -> Spec:
    return {"symbol": _SYMBOLS[role], "size": 9, "color": theme.ROLE[role], "line": {"color": theme.INK, "width": 1}}


def _key(role: str) -> Spec:
    key = marks.key(ROLE_NAMES[role], theme.ROLE[role])
    return key | {"marker": _marker(role)} if role in _SYMBOLS else key


def _is_detailed(timeline: Timeline) -> bool:
    return len(timeline.block) <= _MOST_SEGMENTS and timeline.num_cu <= _MOST_ROWS


def _timeline(timeline: Timeline, longest: float) -> list[Spec]:
    traces = [marks.boxes(0, timeline.duration, -0.5, timeline.num_cu - 0.5, theme.FAINT)]
    for role in ROLE_NAMES:  # markers last, on top of the bars
        entries = np.flatnonzero(timeline.role == ROLES.index(role))
        if not len(entries):
            continue
        if role in _SYMBOLS:
            traces.append(_instants(timeline, role, entries))
        elif _is_detailed(timeline):
            traces += _segments(timeline, role, entries, longest)
        else:
            traces += _merged(timeline, role, entries, longest)
    return traces


def _instants(timeline: Timeline, role: str, entries: NDArray[Any]) -> Spec:
    entries = entries[:: ceil_div(len(entries), _MOST_SEGMENTS)]
    what = "adds up the partial sums of tile {tile}" if role == "reduction" else "exits at once"
    hover = marks.hover("block {block} " + what, block=timeline.block[entries], tile=timeline.tile[entries])
    marker = _marker(role) if _is_detailed(timeline) else {"size": 3, "color": theme.ROLE[role]}
    return marks.points(timeline.start[entries], timeline.cu[entries], marker, **hover)


def _segments(timeline: Timeline, role: str, entries: NDArray[Any], longest: float) -> list[Spec]:
    start, end, cu, tile = (column[entries] for column in (timeline.start, timeline.end, timeline.cu, timeline.tile))
    gap = np.minimum(longest / 900, (end - start) / 5)
    first = timeline.first_iteration[entries]
    hover = marks.hover(
        f"{ROLE_NAMES[role]} block {{block}} on CU {{cu}}<br>tile {{tile}}, iterations {{first}} to {{last}}",
        block=timeline.block[entries],
        cu=cu,
        tile=tile,
        first=first,
        last=first + timeline.iterations[entries] - 1,
    )
    middle = (start + end) / 2
    traces = [
        marks.boxes(start + gap, end - gap, cu - 0.43, cu + 0.43, theme.ROLE[role], name=ROLE_NAMES[role]),
        marks.points(middle, cu, **hover),
    ]
    if timeline.num_cu <= _MOST_LABELLED_ROWS:
        fits = end - start > longest / 40
        traces.append(marks.labels(middle[fits], cu[fits], tile[fits], size=11 if timeline.num_cu <= 10 else 8))
    return traces


def _merged(timeline: Timeline, role: str, entries: NDArray[Any], longest: float) -> list[Spec]:
    """One bar for each unbroken run of segments on a CU, and one box for each run of CUs with equal bars."""
    entries = entries[np.lexsort((timeline.start[entries], timeline.cu[entries]))]
    start, end, cu = timeline.start[entries], timeline.end[entries], timeline.cu[entries]
    first, last = _runs((cu[1:] == cu[:-1]) & (start[1:] - end[:-1] < longest / 1000))
    start, end, cu, segments = start[first], end[last], cu[first], last - first + 1
    hover = marks.hover(f"CU {{cu}}: {{count}} {ROLE_NAMES[role]} segments<br>from {{start}} to {{end}}",
                        cu=cu, count=segments, start=start, end=end)  # fmt: skip
    tips = marks.points((start + end) / 2, cu, **hover)

    order = np.lexsort((cu, end, start))
    start, end, cu = start[order], end[order], cu[order]
    first, last = _runs((np.diff(start) == 0) & (np.diff(end) == 0) & (np.diff(cu) == 1))
    boxes = marks.boxes(start[first], end[first], cu[first] - 0.5, cu[last] + 0.5, theme.ROLE[role])
    return [boxes | {"name": ROLE_NAMES[role]}, tips]


def _runs(continues: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first and last index of each run, given whether each entry after the first continues one."""
    breaks = np.flatnonzero(~continues)
    return np.append(0, breaks + 1), np.append(breaks, len(continues))


def _split(plan: StreamKPlan) -> tuple[list[Spec], int]:
    """The shared tiles above the blocks that share them, and how many iterations that shows."""
    spans = [span for block in range(min(plan.sk_num_blocks, _MOST_IN_SPLIT)) if (span := plan.iterations_of(block))]
    shown = min(spans[-1].stop, _MOST_IN_SPLIT * plan.k_iters_per_tile)
    block_starts = np.array([span.start for span in spans if span.start < shown])
    rows = (
        ("tile", np.arange(0, shown, plan.k_iters_per_tile), theme.OPERAND["C"]),
        ("block", block_starts, theme.ROLE["stream_k"]),
    )
    traces = []
    for row, (noun, start, colour) in enumerate(rows):
        end, number, level = np.append(start[1:], shown), np.arange(len(start)), np.full(len(start), row)
        gap, fits = shown / 900, end - start > shown / 60
        hover = marks.hover(noun + " {number} starts at iteration {start}", number=number, start=start)
        traces += [
            marks.boxes(start + gap, end - gap, row - 0.45, row + 0.45, colour, name=f"{noun}s"),
            marks.labels(((start + end) / 2)[fits], level[fits], number[fits]),
            marks.points((start + end) / 2, level, **hover),
        ]
    return traces, shown


def _split_summary(plan: StreamKPlan, shown: int) -> str:
    short = plan.k_iters_per_big_block - 1
    each = f"{short} or {short + 1}" if plan.sk_num_big_blocks else short
    text = (
        f"the split: {counted(plan.sk_tiles, 'tile')} × {counted(plan.k_iters_per_tile, 'iteration')} "
        f"among {counted(plan.sk_num_blocks, 'block')}, {each} each"
    )
    return text if shown == plan.sk_total_iters else f"{text} (the first {shown:,} iterations are drawn)"
