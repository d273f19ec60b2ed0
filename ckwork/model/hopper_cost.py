"""How long a kernel with the Hopper main loop takes, well enough to choose between them.

The constants are fitted to one H100 80GB HBM3. docs/performance.md says how, and how good the fit is.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ckwork.config.geometry import ceil_div
from ckwork.config.rules import Sizes

K_PER_BLOCK = 64


class Candidate(NamedTuple):
    variant: str
    rows: int  # of the tile
    columns: int
    k_batch: int = 1
    planner: str | None = None


def microseconds(candidate: Candidate, sizes: Sizes, num_cu: int, m01: int = 16) -> float:
    m, n, k = sizes
    _, rows, columns, k_batch, planner = candidate
    tiles, iterations = ceil_div(m, rows) * ceil_div(n, columns), ceil_div(k, K_PER_BLOCK * k_batch)
    per_iteration = (rows * columns + 24 * (rows + columns)) / 66000
    rounds = tiles / num_cu if planner else math.ceil(tiles * k_batch / num_cu)
    return 3 + rounds * (iterations * per_iteration + 1) + (8 if planner else 4 if k_batch > 1 else 0)
