"""A stream-K plan: which K iterations each block takes.

Lay the iterations of all tiles end to end. The first `sk_tiles` tiles are cut into nearly equal ranges,
whatever the tile edges; each remaining tile gets a block to itself. The attribute names are CK's.

The scalars are what a launch needs, and cost next to nothing. The lists are built on first use.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from ckwork.errors import BadValue, one_of, whole_number
from ckwork.model.arrays import Indices, ceil_div, count_up, round_up
from ckwork.model.stream_k_planners import PLANNERS, Choice, choose
from ckwork.model.tile_map import TileMap, tile_map

STRATEGIES = ("Reduction", "Atomic")
ROLES = ("stream_k", "padding", "data_parallel", "reduction")
MOST_CUS, MOST_OCCUPANCY = 4096, 64

_ACCUMULATOR_BYTES = 4
_COUNTER_BYTES = 4
_WORKSPACE_ALIGNMENT = 128


@dataclass(frozen=True)
class StreamKPlan:
    """The grid of one stream-K launch. In order: stream-K, padding, data-parallel and reduction blocks."""

    tile_map: TileMap
    k: int
    k_per_block: int
    num_cu: int
    occupancy: int
    strategy: str
    planner: str
    branch: str | None  # which of CK's three cases applied: "A", "B" or "C"
    outcome: str  # stream_k, override, or why not: no_gain, no_candidates, no_leftover, empty
    sk_tiles: int
    sk_num_blocks: int

    @property
    def k_iters_per_tile(self) -> int:
        return ceil_div(self.k, self.k_per_block)

    @property
    def sk_total_iters(self) -> int:
        return self.sk_tiles * self.k_iters_per_tile

    @property
    def sk_num_big_blocks(self) -> int:
        """The first blocks take one iteration more than the others."""
        return self.sk_total_iters % self.sk_num_blocks if self.sk_num_blocks else 0

    @property
    def k_iters_per_big_block(self) -> int:
        return self.sk_total_iters // self.sk_num_blocks + 1 if self.sk_num_blocks else 0

    @property
    def dp_start_block_idx(self) -> int:
        """Padding blocks fill the dispatch, so that the data-parallel blocks start at the first CU."""
        return round_up(self.sk_num_blocks, self.num_cu)

    @property
    def reduction_start_block_idx(self) -> int:
        return self.dp_start_block_idx + self.tile_map.tile_count - self.sk_tiles

    @property
    def grid_size(self) -> int:
        return self.reduction_start_block_idx + (self.sk_tiles if self.strategy == "Reduction" else 0)

    @cached_property
    def total_acc_buffers(self) -> int:
        """One per segment. Every block and every tile starts one, and some start the same one."""
        if not self.sk_num_blocks:
            return 0
        big, long = self.sk_num_big_blocks, self.k_iters_per_big_block
        shared_starts = _count_multiples(self.k_iters_per_tile, first=0, step=long, count=big)
        shared_starts += _count_multiples(
            self.k_iters_per_tile, first=big * long, step=long - 1, count=self.sk_num_blocks - big
        )
        return self.sk_num_blocks + self.sk_tiles - shared_starts

    @property
    def workspace_acc_bytes(self) -> int:
        buffer_bytes = self.tile_map.m_per_block * self.tile_map.n_per_block * _ACCUMULATOR_BYTES
        return round_up(self.total_acc_buffers * buffer_bytes, _WORKSPACE_ALIGNMENT)

    @property
    def workspace_bytes(self) -> int:
        """The partial sums, and a counter for each shared tile. Atomics need neither."""
        return 0 if self.strategy == "Atomic" else self.workspace_acc_bytes + self.sk_tiles * _COUNTER_BYTES

    @property
    def blocks_by_role(self) -> dict[str, range]:
        edges = 0, self.sk_num_blocks, self.dp_start_block_idx, self.reduction_start_block_idx, self.grid_size
        return {role: range(edges[i], edges[i + 1]) for i, role in enumerate(ROLES)}

    @cached_property
    def roles(self) -> list[str]:
        """Per block: stream_k, padding, data_parallel or reduction."""
        count_up(self.grid_size, "blocks")
        return [role for role, blocks in self.blocks_by_role.items() for _ in blocks]

    @cached_property
    def block_iters(self) -> list[list[int] | None]:
        """[first, end) per block before the reduction blocks, and None for padding."""
        blocks = count_up(self.reduction_start_block_idx, "blocks").tolist()
        return [None if (span := self.iterations_of(b)) is None else [span.start, span.stop] for b in blocks]

    def iterations_of(self, block: int) -> range | None:
        """A block's share of the iterations. Padding and reduction blocks have none."""
        if block < self.sk_num_blocks:
            is_big = block < self.sk_num_big_blocks
            short = self.k_iters_per_big_block - 1
            first = block * short + min(block, self.sk_num_big_blocks)
            return range(first, first + short + is_big)
        if self.dp_start_block_idx <= block < self.reduction_start_block_idx:
            first = self.sk_total_iters + (block - self.dp_start_block_idx) * self.k_iters_per_tile
            return range(first, first + self.k_iters_per_tile)
        return None

    @cached_property
    def tile_to_spatial(self) -> list[list[int]]:
        """[tile row, tile column] per tile."""
        return self.tile_map.tiles

    @cached_property
    def segment_table(self) -> Indices:
        """A row per stream-K segment, in running order: block, tile, first iteration in the tile, length."""
        blocks = count_up(self.sk_num_blocks, "blocks")
        block_starts = blocks * (self.k_iters_per_big_block - 1) + np.minimum(blocks, self.sk_num_big_blocks)
        tile_starts = count_up(self.sk_tiles, "tiles") * self.k_iters_per_tile
        starts = np.union1d(block_starts, tile_starts)
        block = np.searchsorted(block_starts, starts, side="right") - 1
        lengths = np.diff(starts, append=self.sk_total_iters)
        table = np.column_stack([block, *np.divmod(starts, self.k_iters_per_tile), lengths])
        return table[np.lexsort((-starts, block))]  # a block does its last segment first

    @cached_property
    def sk_segments(self) -> list[list[list[int]]]:
        """Per stream-K block, its segments in running order: [tile, first iteration in the tile, length]."""
        segments: list[list[list[int]]] = [[] for _ in count_up(self.sk_num_blocks, "blocks")]
        for block, *segment in self.segment_table.tolist():
            segments[block].append(segment)
        return segments

    @cached_property
    def acc_offset_from_block(self) -> list[int]:
        """The first workspace buffer of each stream-K block, and then the total."""
        return list(accumulate(map(len, self.sk_segments), initial=0))

    @cached_property
    def acc_offset_from_tile(self) -> list[int]:
        """The first workspace buffer of each shared tile, and then the total."""
        per_tile = Counter(tile for segments in self.sk_segments for tile, _, _ in segments)
        return list(accumulate((per_tile[tile] for tile in range(self.sk_tiles)), initial=0))


def _count_multiples(of: int, *, first: int, step: int, count: int) -> int:
    """How many of the `count` numbers first, first + step, ... are multiples of `of`."""
    common = math.gcd(step, of)
    if first % common:
        return 0
    period = of // common
    earliest = -(first // common) * pow(step // common, -1, period) % period
    return len(range(earliest, count, period))


def stream_k_plan(
    *,
    m: int,
    n: int,
    k: int,
    m_per_block: int,
    n_per_block: int,
    k_per_block: int,
    num_cu: int,
    occupancy: int,
    sk_blocks: int | None = None,
    strategy: str = "Reduction",
    planner: str = "ck",
    m01: int = 8,
    groups: int | None = None,
) -> StreamKPlan:
    """Share an m x n x k product among `num_cu` compute units that hold `occupancy` blocks each.

    `planner` is "ck" for CK's heuristic, or one of the Stream-K paper's: "basic" shares every tile,
    "one_tile" those left over after the full waves, and "two_tile" those and one full wave.
    `sk_blocks` overrides how many blocks share them; 0 makes the launch data-parallel.
    """
    tiles = tile_map(m=m, n=n, m_per_block=m_per_block, n_per_block=n_per_block, m01=m01, groups=groups)
    k = whole_number("k", k, 0, 2**31 - 1)
    k_per_block = whole_number("k_per_block", k_per_block)
    num_cu = whole_number("num_cu", num_cu, 1, MOST_CUS)
    occupancy = whole_number("occupancy", occupancy, 1, MOST_OCCUPANCY)
    strategy = one_of("strategy", strategy, STRATEGIES)
    planner = one_of("planner", planner, PLANNERS)

    iterations = ceil_div(k, k_per_block)
    choice = choose(planner, tiles.tile_count, iterations, num_cu, occupancy)
    if sk_blocks is not None:
        choice = _override(choice, whole_number("sk_blocks", sk_blocks, 0), planner, iterations)
    return StreamKPlan(
        tile_map=tiles,
        k=k,
        k_per_block=k_per_block,
        num_cu=num_cu,
        occupancy=occupancy,
        strategy=strategy,
        planner=planner,
        branch=choice.branch,
        outcome=choice.outcome,
        sk_tiles=choice.tiles if choice.blocks else 0,
        sk_num_blocks=choice.blocks,
    )


def _override(choice: Choice, sk_blocks: int, planner: str, iterations: int) -> Choice:
    """CK takes any count, and outside these bounds computes a wrong result or divides by zero."""
    if choice.outcome == "empty":
        return choice
    if sk_blocks and not choice.tiles:
        raise BadValue(
            f"sk_blocks must be 0 here, not {sk_blocks}: the tiles fill the compute units evenly, so planner "
            f"{planner!r} has none to share. Change num_cu, or use planner='basic', which shares every tile."
        )
    fewest, most = choice.tiles if planner == "ck" else 1, choice.tiles * iterations
    if sk_blocks and not fewest <= sk_blocks <= most:
        fault = "CK's blocks can't take more than a tile's worth" if sk_blocks < fewest else "some would get none"
        raise BadValue(
            f"sk_blocks must be 0, or from {fewest} to {most}, not {sk_blocks}: they share "
            f"{choice.tiles} x {iterations} iterations (tiles x iterations per tile), and {fault}."
        )
    return choice._replace(blocks=sk_blocks, outcome="override")
