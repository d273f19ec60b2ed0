"""The picture of a wrong result: which of its elements are right, which wrong, and which were never written."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckwork.views import theme

_KINDS = {"right": theme.SERVED, "wrong": theme.CONFLICT, "never written": theme.SHADED}
_LONGEST_SIDE, _LARGEST_CELL = 400, 14  # in pixels


@dataclass(frozen=True, eq=False, repr=False)
class ResultPicture:
    is_wrong: NDArray[Any]
    is_unwritten: NDArray[Any]

    def __repr__(self) -> str:
        return f"<a picture of the {' × '.join(map(str, self.is_wrong.shape))} result>"

    def _repr_html_(self) -> str:
        kinds = np.atleast_2d(np.where(self.is_unwritten, 2, self.is_wrong))
        rows, columns = kinds.shape
        colours = list(_KINDS.values())
        shapes = []
        for row, line in enumerate(kinds.tolist()):
            column = 0
            for kind, run in groupby(line):
                length = len(list(run))
                shapes.append(f'<rect x="{column}" y="{row}" width="{length}" height="1" fill="{colours[kind]}"/>')
                column += length
        cell = max(1, min(_LARGEST_CELL, _LONGEST_SIDE // max(rows, columns)))
        for step, colour in ((1, theme.SHADED), (16, theme.INK)):
            lines = [f"M{x} 0V{rows}" for x in range(step, columns, step)]
            lines += [f"M0 {y}H{columns}" for y in range(step, rows, step)]
            shapes.append(f'<path d="{"".join(lines)}" stroke="{colour}" stroke-width="{1 / cell}"/>')
        key = " &nbsp; ".join(f'<span style="color: {colour}">■</span> {name}' for name, colour in _KINDS.items())
        return (
            f'<svg width="{columns * cell}" height="{rows * cell}" viewBox="0 0 {columns} {rows}" '
            f'shape-rendering="crispEdges" role="img" aria-label="Which elements are wrong">{"".join(shapes)}</svg>'
            f"<div>{key} &nbsp; Your {rows} × {columns} result, with row 0 at the top and a dark line every 16.</div>"
        )
