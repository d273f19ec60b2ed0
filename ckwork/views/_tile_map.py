"""The tiles of C, the order in which blocks take them, and the panels of A and B that they share."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from ckwork.errors import whole_number
from ckwork.model.arrays import Indices, ceil_div, count_up
from ckwork.model.stream_k import StreamKPlan
from ckwork.model.tile_map import TileMap
from ckwork.views import marks, theme
from ckwork.views.theme import Spec, counted

_MOST_LABELLED = 24  # tiles along a side
_MOST_WALKED = 16
_MOST_OUTLINED = 64
_MOST_DRAWN = 128


def draw_dispatch(tiles: TileMap, num_cu: int, dispatch: int, remark: str = "") -> go.Figure:
    """Marks the `num_cu` blocks that run together in one dispatch, and what they read."""
    if not tiles.grid_size:
        return theme.notice("C is empty, so no block runs", "There is a tile map once m and n are at least 1.")
    dispatches = ceil_div(tiles.grid_size, num_cu)
    dispatch = whole_number("dispatch", dispatch, 0, dispatches - 1)
    together = np.arange(dispatch * num_cu, min((dispatch + 1) * num_cu, tiles.grid_size))
    rows, columns = tiles.position_of(together)

    numbers = _numbers(tiles) + together[0] // tiles.tile_count * tiles.tile_count  # in this K slice
    earliest = together[: tiles.tile_count]  # a tile may have several of them, in different slices
    numbers[tiles.position_of(earliest)] = earliest
    kinds = numbers // num_cu % 2
    dies = min(tiles.groups or 1, len(theme.PEERS))
    kinds[rows, columns] = 2 + together % (tiles.groups or 1) % dies
    colours = [theme.FAINT, theme.SHADED, *(theme.PEERS[:dies] if dies > 1 else [theme.OPERAND["C"]])]
    traces = [
        *_grid(tiles, numbers, kinds, colours, "block"),
        *_panels(tiles, rows, columns),
        marks.key("running together" + ", by die" * (dies > 1), colours[2]),
        *[marks.key("other dispatches", theme.SHADED)] * (dispatches > 1),
    ]

    a_panels, b_panels = tiles.panels_read(together, tiles.groups or 1)
    plain = replace(tiles, m01=1, groups=None).panels_read(together, tiles.groups or 1)
    title = f"{counted(len(together), 'block')} read {a_panels} + {b_panels} panels of A and B"
    if plain != (a_panels, b_panels):
        title += f", against {plain[0]} + {plain[1]} in row-major order"
    note = (
        f"{_describe(tiles)} Dispatch {dispatch} (of 0 to {dispatches - 1}) on {counted(num_cu, 'CU')}. "
        "A panel is the rows of A, or the columns of B, that one tile needs."
    )
    if tiles.groups:
        note += f" Each of the {tiles.groups} dies has its own L2, so panels are counted per die."
    if tiles.grid_size > tiles.tile_count:
        note += f" Each tile has a block for each of {tiles.k_batch} K slices, {tiles.tile_count} apart."
    return _frame(tiles, traces, title, note + remark)


def draw_shared_tiles(plan: StreamKPlan) -> go.Figure:
    """Marks the tiles that stream-K blocks share."""
    tiles = plan.tile_map
    numbers = _numbers(tiles)
    colours = [theme.FAINT, theme.SHADED, theme.ROLE["data_parallel"], theme.ROLE["stream_k"]]
    traces = [
        *_grid(tiles, numbers, 2 + (numbers < plan.sk_tiles), colours, "tile"),
        marks.key("shared by stream-K blocks", theme.ROLE["stream_k"]),
        marks.key("one data-parallel block each", theme.ROLE["data_parallel"]),
    ]
    shared, blocks = counted(plan.sk_tiles, "tile"), counted(plan.sk_num_blocks, "block")
    title = f"Stream-K shares out the first {shared} of {tiles.tile_count:,}, among {blocks}"
    return _frame(tiles, traces, title, f"{_describe(tiles)} The numbers are the tiles' places in the walk.")


def _numbers(tiles: TileMap) -> Indices:
    """[tile row, tile column] -> its block in the first K slice."""
    blocks = count_up(tiles.tile_count, "tiles")
    numbers = np.empty((tiles.tile_rows, tiles.tile_columns), np.int64)
    numbers[tiles.position_of(blocks)] = blocks
    return numbers


def _strides(tiles: TileMap) -> tuple[int, int]:
    return ceil_div(tiles.tile_rows, _MOST_DRAWN), ceil_div(tiles.tile_columns, _MOST_DRAWN)


def _describe(tiles: TileMap) -> str:
    text = (
        f"C is {tiles.m} × {tiles.n}: {tiles.tile_rows} × {tiles.tile_columns} tiles of "
        f"{tiles.m_per_block} × {tiles.n_per_block}, in bands m01 = {tiles.m01} tall."
    )
    down, across = _strides(tiles)
    return text if down * across == 1 else f"{text} One tile of every {down} × {across} is drawn."


def _grid(tiles: TileMap, numbers: Indices, kinds: Indices, colours: list[str], noun: str) -> list[Spec]:
    """The tiles, numbered if there is room. Kinds from 2 up are coloured, and the others grey."""
    side = max(numbers.shape)
    down, across = _strides(tiles)
    drawn = np.s_[::down, ::across]
    row, column = np.arange(tiles.tile_rows)[:, None], np.arange(tiles.tile_columns)[None, :]
    hover = marks.hover(
        noun + " {number}<br>tile ({row}, {column})<br>C from row {top}, column {left}",
        number=numbers[drawn],
        row=row[drawn],
        column=column[drawn],
        top=row[drawn] * tiles.m_per_block,
        left=column[drawn] * tiles.n_per_block,
    )
    place = {"x0": (across - 1) / 2, "dx": across, "y0": (down - 1) / 2, "dy": down}
    traces = [marks.cells(kinds[drawn], colours, gap=int(side <= _MOST_OUTLINED), **place, **hover), *_padding(tiles)]
    if side <= _MOST_LABELLED:
        size, is_coloured = 12 if side <= 12 else 10 if side <= 16 else 8, kinds >= 2
        # A disc in the cell's colour keeps the line off each number.
        discs = {"color": [colours[kind] for kind in kinds[is_coloured]], "size": 1.6 * size}
        traces += [
            *[_walk(tiles, is_coloured)] * (side <= _MOST_WALKED),
            marks.cell_labels(numbers, is_coloured, theme.INK, size, mode="markers+text", marker=discs),
            marks.cell_labels(numbers, ~is_coloured, theme.TEXT, size),
        ]
    return traces


def _walk(tiles: TileMap, wanted: NDArray[np.bool_]) -> Spec:
    """The path through the wanted tiles. It breaks between bands, or it would cross them all."""
    rows, columns = replace(tiles, groups=None).position_of(np.arange(tiles.tile_count))
    new_band = np.flatnonzero(np.diff(rows // tiles.m01)) + 1
    x, y = (np.insert(np.where(wanted[rows, columns], v, np.nan), new_band, np.nan) for v in (columns, rows))
    return marks.path(x, y, "the walk", line={"color": theme.LINE, "width": 1})


def _padding(tiles: TileMap) -> list[Spec]:
    """Where the last tiles overhang the matrix."""
    if tiles.m % tiles.m_per_block == 0 and tiles.n % tiles.n_per_block == 0:
        return []
    bottom, right = tiles.m / tiles.m_per_block - 0.5, tiles.n / tiles.n_per_block - 0.5
    line = {"color": theme.ROLE["padding"], "width": 1.5, "dash": "dot"}
    return [marks.path([-0.5, right, right], [bottom, bottom, -0.5], "edge of C", line=line)]


def _height(tiles: TileMap) -> int:
    return min(max(44 * tiles.tile_rows, 150), 420)


def _width(tiles: TileMap) -> float:
    """The share of the figure's width that C takes. A few tiles aren't stretched across the page."""
    return min(max(tiles.tile_columns / 12, 0.25), 1)


def _margin(tiles: TileMap) -> tuple[float, float]:
    """In tiles, about 16 pixels: the thickness of the strips for B, above C, and for A, to its left."""
    return 16 * tiles.tile_rows / _height(tiles), 16 * tiles.tile_columns / (760 * _width(tiles))


def _panels(tiles: TileMap, rows: Indices, columns: Indices) -> list[Spec]:
    """A's panels to the left of C and B's above it, as when multiplying by hand."""
    tall, wide = _margin(tiles)
    left, top = (-0.5 - 1.4 * wide, -0.5 - 0.4 * wide), (-0.5 - 1.4 * tall, -0.5 - 0.4 * tall)
    half = 0.46 if max(tiles.tile_rows, tiles.tile_columns) <= _MOST_LABELLED else 0.5
    rows, columns = np.unique(rows), np.unique(columns)
    return [
        marks.boxes(*left, -0.5, tiles.tile_rows - 0.5, theme.FAINT),
        marks.boxes(-0.5, tiles.tile_columns - 0.5, *top, theme.FAINT),
        marks.boxes(*left, rows - half, rows + half, theme.OPERAND["A"]),
        marks.boxes(columns - half, columns + half, *top, theme.OPERAND["B"]),
        marks.key("rows of A read", theme.OPERAND["A"]),
        marks.key("columns of B read", theme.OPERAND["B"]),
    ]


def _frame(tiles: TileMap, traces: list[Spec], title: str, note: str) -> go.Figure:
    tall, wide = _margin(tiles)
    x = theme.axis("tile column (N)", range=[-0.5 - 1.5 * wide, tiles.tile_columns - 0.5])
    y = theme.axis("tile row (M)", range=[tiles.tile_rows - 0.5, -0.5 - 1.5 * tall])
    x |= theme.ticks(tiles.tile_columns) | {"domain": [0, _width(tiles)]}
    y |= theme.ticks(tiles.tile_rows)
    return theme.figure(traces, title=title, note=note, height=_height(tiles), xaxis=x, yaxis=y)
