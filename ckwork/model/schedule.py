"""When each block runs, and on which compute unit.

Time is counted in K iterations, and a CU does one at a time. Blocks that are resident together share
their CU, so they are laid one after the other. The first blocks are dealt round the CUs until each is
full; every later one goes to the CU that runs out of work first. Stores and reductions take no time.
"""

from __future__ import annotations

import heapq
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckwork.errors import whole_number
from ckwork.model.arrays import Indices, ceil_div, count_up
from ckwork.model.stream_k import MOST_CUS, StreamKPlan
from ckwork.model.tile_map import TileMap

ROLES = ("stream_k", "padding", "data_parallel", "reduction", "split_k")
NO_TILE = -1


@dataclass(frozen=True, eq=False)
class Timeline:
    """A launch as columns with an entry per segment. Padding and reduction blocks have an empty one."""

    name: str
    num_cu: int
    block: Indices
    role: Indices  # an index into ROLES
    tile: Indices
    first_iteration: Indices  # within the tile
    iterations: Indices
    cu: Indices
    start: NDArray[Any]
    end: NDArray[Any]
    unit: str = "K iterations"
    origin: str = "model"

    def where(self, wanted: NDArray[Any]) -> Timeline:
        """The entries that a mask, or an array of indices, picks."""
        columns: dict[str, Any] = {
            name: column[wanted] for name, column in vars(self).items() if isinstance(column, np.ndarray)
        }
        return replace(self, **columns)

    def in_dispatch(self, dispatch: int) -> Timeline:
        """The work of the `dispatch`-th lot of num_cu blocks."""
        return self.where((self.block // self.num_cu == dispatch) & (self.iterations > 0))

    @property
    def dispatches(self) -> int:
        """Not counting those at the end that only reduce."""
        return int(self.block[self.iterations > 0].max(initial=0)) // self.num_cu + 1

    @property
    def block_count(self) -> int:
        return int(self.block.max(initial=-1)) + 1

    @property
    def duration(self) -> float:
        return float(self.end.max(initial=0))

    @property
    def use(self) -> float:
        """The share of the CUs' time in which they are busy."""
        _, start, end = self.where(self.iterations > 0).spans()
        return float((end - start).sum()) / (self.num_cu * self.duration) if self.duration else 0.0

    def spans(self, shortest_gap: float = 0) -> tuple[Indices, NDArray[Any], NDArray[Any]]:
        """The CU, start and end of each unbroken run of entries. Measured ones overlap where blocks share a CU."""
        order = np.lexsort((self.start, self.cu))
        cu, start = self.cu[order], self.start[order]
        shift = cu * 2 * (self.duration + shortest_gap + 1)  # lays the CUs end to end, so that one sweep does them all
        reached = np.maximum.accumulate(self.end[order] + shift)
        first = np.flatnonzero(start + shift > np.append(-np.inf, reached[:-1]) + shortest_gap)
        return cu[first], start[first], np.maximum.reduceat(self.end[order], first)


def data_parallel(tiles: TileMap, *, k: int, k_per_block: int, num_cu: int) -> Timeline:
    """A block for each tile."""
    return split_k(tiles, k=k, k_per_block=k_per_block, num_cu=num_cu, k_batch=1)


def split_k(tiles: TileMap, *, k: int, k_per_block: int, num_cu: int, k_batch: int) -> Timeline:
    """A block for each tile and K slice. K is padded so that the slices are equal."""
    k_batch = whole_number("k_batch", k_batch)
    num_cu = whole_number("num_cu", num_cu, 1, MOST_CUS)
    length = ceil_div(whole_number("k", k, 0), k_batch * whole_number("k_per_block", k_per_block))
    block = count_up(tiles.tile_count * k_batch, "blocks")
    k_slice, tile = np.divmod(block, tiles.tile_count)
    dispatch, cu = np.divmod(block, num_cu)
    return Timeline(
        name="data-parallel" if k_batch == 1 else f"split-K in {k_batch}",
        num_cu=num_cu,
        block=block,
        role=np.full_like(block, ROLES.index("data_parallel" if k_batch == 1 else "split_k")),
        tile=tile,
        first_iteration=k_slice * length,
        iterations=np.full_like(block, length),
        cu=cu,
        start=dispatch * length,
        end=(dispatch + 1) * length,
    )


def stream_k(plan: StreamKPlan) -> Timeline:
    """The blocks of `plan`, in all four roles."""
    return dealt("stream-K", _segments(plan), plan.num_cu, plan.occupancy)


def dealt(name: str, segments: Indices, num_cu: int, occupancy: int) -> Timeline:
    """From rows of block, role, tile, first iteration and iterations, in the order that they run."""
    block, role, tile, first_iteration, iterations = segments.T
    work = np.bincount(block, weights=iterations).astype(np.int64)
    cu_of_block, start_of_block = _deal(work.tolist(), num_cu, occupancy)
    earlier_in_block = (np.cumsum(iterations) - iterations) - (np.cumsum(work) - work)[block]
    start = start_of_block[block] + earlier_in_block

    # A tile can be reduced once its last partial sum is there.
    shares, reduces = role == ROLES.index("stream_k"), role == ROLES.index("reduction")
    ready = np.zeros(tile.max(initial=0) + 1, np.int64)
    np.maximum.at(ready, tile[shares], (start + iterations)[shares])
    start[reduces] = np.maximum(start[reduces], ready[tile[reduces]])
    return Timeline(
        name=name,
        num_cu=num_cu,
        block=block,
        role=role,
        tile=tile,
        first_iteration=first_iteration,
        iterations=iterations,
        cu=cu_of_block[block],
        start=start,
        end=start + iterations,
    )


def persistent(plan: StreamKPlan) -> Timeline:
    """The Hopper loop's way: a block stays on each CU and takes every num_cu-th of the plan's blocks.

    It has no use for padding blocks, and the last to arrive at a tile adds it up.
    """
    block, role, tile, first_iteration, iterations = (table := _segments(plan))[table[:, -1] > 0].T
    cu = block % plan.num_cu
    order = np.argsort(cu, kind="stable")
    busy = np.bincount(cu, weights=iterations).astype(np.int64)
    end = np.empty_like(iterations)
    end[order] = np.cumsum(iterations[order]) - (np.cumsum(busy) - busy)[cu[order]]
    return Timeline("stream-K", plan.num_cu, block, role, tile, first_iteration, iterations, cu, end - iterations, end)


def _segments(plan: StreamKPlan) -> Indices:
    every_block = count_up(plan.grid_size, "blocks")

    def one_each(role: str, first_tile: int | None, iterations: int) -> Indices:
        span = plan.blocks_by_role[role]
        blocks = every_block[span.start : span.stop]
        tiles = NO_TILE if first_tile is None else first_tile + blocks - span.start
        return np.column_stack(np.broadcast_arrays(blocks, ROLES.index(role), tiles, 0, iterations))

    return np.concatenate(
        [
            np.insert(plan.segment_table, 1, ROLES.index("stream_k"), axis=1),
            one_each("padding", None, 0),
            one_each("data_parallel", plan.sk_tiles, plan.k_iters_per_tile),
            one_each("reduction", 0, 0),
        ]
    )


def _deal(work: list[int], num_cu: int, occupancy: int) -> tuple[Indices, Indices]:
    """The CU and the start of each block."""
    cus, starts = [], []
    busy_until = [0] * num_cu
    resident = num_cu * occupancy
    for block, iterations in enumerate(work[:resident]):
        cus.append(block % num_cu)
        starts.append(busy_until[block % num_cu])
        busy_until[block % num_cu] += iterations

    next_free = sorted((time, cu, cu) for cu, time in enumerate(busy_until))  # on a tie, CUs take turns
    for turn, iterations in enumerate(work[resident:], start=resident):
        time, _, cu = next_free[0]
        heapq.heapreplace(next_free, (time + iterations, turn, cu))
        cus.append(cu)
        starts.append(time)
    return np.array(cus, np.int64), np.array(starts, np.int64)
