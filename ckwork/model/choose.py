"""Picks a kernel for a problem, when the caller names only a variant or not even that."""

from __future__ import annotations

from ckwork.config import geometry
from ckwork.config.config import Config
from ckwork.config.presets import preset
from ckwork.config.rules import Sizes, violations
from ckwork.hardware.targets import Target
from ckwork.model.residency import resident_blocks

_FEW_ROWS = 32
_DEEP_K = 2048
_SHORTEST_SLICE = 4  # iterations: any fewer, and parking the sums costs more than the slice
_MOST_SLICES = 32  # one block adds them all up


def shape_of(sizes: Sizes, num_cu: int) -> str:
    """Which of the presets suits the problem."""
    m, n, k = sizes
    if m <= _FEW_ROWS:
        return "skinny"
    return "deep" if k >= _DEEP_K and 2 * geometry.tile_count(Config(), m, n) <= num_cu else "large"


def choose_variant(sizes: Sizes, target: Target, num_cu: int) -> str:
    plain = "wmma" if target.instruction == "wmma" else "multiple_d"
    split = preset("split_k", target, shape_of(sizes, num_cu))
    return "split_k" if sizes[2] >= _DEEP_K and choose_k_batch(split, sizes, target, num_cu) > 1 else plain


def choose_k_batch(config: Config, sizes: Sizes, target: Target, num_cu: int, occupancy: int | None = None) -> int:
    """As many slices as fill the GPU once, and that the kernel's rules allow."""
    m, n, k = sizes
    slots = num_cu * (occupancy or resident_blocks(config, target))
    by_tiles = slots // max(1, geometry.tile_count(config, m, n))
    most = min(by_tiles, geometry.k_iterations(config, k) // _SHORTEST_SLICE, _MOST_SLICES)
    legal = (count for count in range(most, 1, -1) if not any(violations(config, None, sizes, count)))
    return next(legal, 1)
