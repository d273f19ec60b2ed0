"""The Hopper kernels that could run a problem, fastest first by the cost model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ckwork.config.config import Config
from ckwork.config.geometry import ceil_div
from ckwork.config.hopper import WEIGHTS_ROWS
from ckwork.config.ops import output_op
from ckwork.config.presets import preset
from ckwork.config.rules import Sizes
from ckwork.model.hopper_cost import K_PER_BLOCK, Candidate, microseconds

TILES = ((128, 256), (256, 128), (128, 192), (128, 128), (64, 256), (64, 192), (64, 128), (128, 64), (64, 64))
_HYBRIDS = ("two_tile", "one_tile")


def candidates(
    sizes: Sizes,
    num_cu: int,
    variant: str | None = None,
    *,
    rows: int | None = None,
    columns: int | None = None,
    k_batch: int | None = None,
    planner: str | None = None,
    op: str = "PassThrough",
) -> list[Candidate]:
    """Whatever is given is kept, and the rest is varied."""
    if variant == "fpa_intb":
        fitting = next((count for count in WEIGHTS_ROWS if count >= sizes[0]), WEIGHTS_ROWS[-1])
        return [Candidate(variant, rows or fitting, columns or 64)]
    tiles = [tile for tile in TILES if rows in (None, tile[0]) and columns in (None, tile[1])]
    found = [
        candidate
        for tile in tiles or [(rows or 128, columns or 128)]
        for each in ([variant] if variant else ["multiple_d", "split_k", "stream_k"])
        for candidate in _schedules(Candidate(each, *tile, op=op), sizes, num_cu, k_batch, planner)
    ]
    return sorted(found, key=lambda candidate: microseconds(candidate, sizes, num_cu))


def _schedules(
    base: Candidate, sizes: Sizes, num_cu: int, k_batch: int | None, planner: str | None
) -> Iterator[Candidate]:
    if base.variant == "stream_k":
        yield from (base._replace(planner=name) for name in ([planner] if planner else _HYBRIDS))
    elif base.variant == "split_k":
        yield from (
            base._replace(k_batch=count) for count in ([k_batch] if k_batch else _slice_counts(base, sizes, num_cu))
        )
    else:
        yield base
        # One warpgroup must hold the whole tile, and the Ds that it has in flight.
        if base.rows * base.columns <= 128 * (128 if output_op(base.op).num_d > 1 else 192):
            yield base._replace(takes_turns=True)


def _slice_counts(base: Candidate, sizes: Sizes, num_cu: int) -> list[int]:
    """Those that come just short of filling the GPU half, once, twice or three times, with no empty slice."""
    m, n, k = sizes
    tiles, iterations = max(1, ceil_div(m, base.rows) * ceil_div(n, base.columns)), max(1, ceil_div(k, K_PER_BLOCK))
    wanted = {1, 2, *(max(1, halves * num_cu // (2 * tiles)) for halves in (1, 2, 4, 6))}
    return sorted({ceil_div(iterations, ceil_div(iterations, count)) for count in wanted})


def config_of(candidate: Candidate, fields: Mapping[str, Any]) -> Config:
    """The candidate as a Config, with the types, layouts and whatever else `fields` holds."""
    tiling = {"mainloop": "hopper", "m_per_block": candidate.rows, "n_per_block": candidate.columns, "m01": 16}
    tiling["loop_scheduler"] = "Interwave" if candidate.takes_turns else "Default"
    return preset(candidate.variant, "sm_90").replace(**{**tiling, **fields})
