"""The integer arithmetic that the models share."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ckwork.errors import BadValue

Indices = NDArray[np.int64]

# Listing more blocks than this would exhaust a small notebook server.
MOST_LISTED = 2**21


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def count_up(count: int, what: str) -> Indices:
    """0, 1, ... count - 1, unless that is too many to hold."""
    if count > MOST_LISTED:
        raise BadValue(
            f"This problem has {count:,} {what}, and at most {MOST_LISTED:,} can be listed or drawn. "
            "Choose a smaller m or n, or a larger m_per_block or n_per_block."
        )
    return np.arange(count, dtype=np.int64)
