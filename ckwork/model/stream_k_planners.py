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


def _as_ck_does(tiles: int, iterations: int, num_cu: int, occupancy: int) -> Choice:
    full_dispatches, leftover = divmod(tiles, num_cu)
    if full_dispatches < occupancy:  # everything is resident at once
        branch, shared, slots = "A", leftover, 1
    elif occupancy > 1 and full_dispatches % occupancy == occupancy - 1:  # each CU has one slot to spare
        branch, shared, slots = "B", leftover, 1
    else:  # break up the last full dispatch as well
        branch, shared, slots = "C", leftover + num_cu, occupancy - (full_dispatches - 1) % occupancy

    work = shared * iterations
    if shared >= num_cu:
        candidates = range(num_cu, num_cu * slots)
    else:
        candidates = range(shared + 1, min(num_cu, work // 2))
    if not candidates:
        return Choice(shared, 0, "no_candidates", branch)

    def cost(blocks: int) -> int:
        """The longest block's iterations, plus a charge for the blocks that meet in one tile."""
        longest, peers = ceil_div(work, blocks), ceil_div(blocks, shared)
        straddling = peers * longest // 50 if blocks % shared else 0
        return longest + peers + straddling

    best = min(candidates, key=cost)
    if cost(best) >= iterations:
        return Choice(shared, 0, "no_gain", branch)
    return Choice(shared, best, "stream_k", branch)
