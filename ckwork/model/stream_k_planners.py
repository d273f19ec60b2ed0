"""How many tiles to share out, and among how many blocks: CK's heuristic and the Stream-K paper's rules.

The paper is Osama et al., "Stream-K: Work-centric Parallel Decomposition for Dense Matrix-Matrix
Multiplication on the GPU", arXiv 2301.03598.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ckwork.model.arrays import ceil_div

PLANNERS = ("ck", "basic", "one_tile", "two_tile")


class Choice(NamedTuple):
    """Share the first `tiles` tiles among `blocks` blocks. With no blocks, everything is data-parallel."""

    tiles: int
    blocks: int
    outcome: str
    branch: str | None = None


@lru_cache(maxsize=1024)
def choose(planner: str, tiles: int, iterations: int, num_cu: int, occupancy: int) -> Choice:
    """What `planner` does with `tiles` tiles of `iterations` iterations each."""
    if tiles == 0 or iterations == 0:
        return Choice(0, 0, "empty")
    if planner == "ck":
        return _as_ck_does(tiles, iterations, num_cu, occupancy)
    resident = num_cu * occupancy
    leftover = tiles % resident
    if planner == "basic":
        shared = tiles
    elif leftover == 0:
        return Choice(0, 0, "no_leftover")
    else:
        shared = leftover if planner == "one_tile" else min(tiles, leftover + resident)
    return Choice(shared, min(resident, shared * iterations), "stream_k")


class Options(NamedTuple):
    """What CK's heuristic has to choose from: how many blocks share `tiles` tiles."""

    branch: str
    tiles: int
    iterations: int  # per tile, which is also the cost of sharing none
    candidates: range

    def cost(self, blocks: int) -> int:
        """The longest block's iterations, plus a charge for the blocks that meet in one tile."""
        longest, peers = ceil_div(self.tiles * self.iterations, blocks), ceil_div(blocks, self.tiles)
        straddling = peers * longest // 50 if blocks % self.tiles else 0
        return longest + peers + straddling

    @property
    def best(self) -> int:
        return min(self.candidates, key=self.cost)


def ck_options(tiles: int, iterations: int, num_cu: int, occupancy: int) -> Options:
    full_dispatches, leftover = divmod(tiles, num_cu)
    if full_dispatches < occupancy:  # everything is resident at once
        branch, shared, slots = "A", leftover, 1
    elif occupancy > 1 and full_dispatches % occupancy == occupancy - 1:  # each CU has one slot to spare
        branch, shared, slots = "B", leftover, 1
    else:  # break up the last full dispatch as well
        branch, shared, slots = "C", leftover + num_cu, occupancy - (full_dispatches - 1) % occupancy

    if shared >= num_cu:
        return Options(branch, shared, iterations, range(num_cu, num_cu * slots))
    return Options(branch, shared, iterations, range(shared + 1, min(num_cu, shared * iterations // 2)))


def _as_ck_does(tiles: int, iterations: int, num_cu: int, occupancy: int) -> Choice:
    options = ck_options(tiles, iterations, num_cu, occupancy)
    if not options.candidates:
        return Choice(options.tiles, 0, "no_candidates", options.branch)
    best = options.best
    if options.cost(best) >= iterations:
        return Choice(options.tiles, 0, "no_gain", options.branch)
    return Choice(options.tiles, best, "stream_k", options.branch)
