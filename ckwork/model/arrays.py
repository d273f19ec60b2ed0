"""The integer arithmetic that the models share."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ckwork.config.geometry import ceil_div, round_up
from ckwork.errors import BadValue

__all__ = ["Indices", "ceil_div", "count_up", "round_up"]

Indices = NDArray[np.int64]

# Listing more blocks than this would exhaust a small notebook server.
MOST_LISTED = 2**21


def count_up(count: int, what: str) -> Indices:
    """0, 1, ... count - 1, unless that is too many to hold."""
    if count > MOST_LISTED:
        raise BadValue(
            f"This problem has {count:,} {what}, and at most {MOST_LISTED:,} can be listed or drawn. "
            "Choose a smaller m or n, or a larger m_per_block or n_per_block."
        )
    return np.arange(count, dtype=np.int64)
