"""Run: a result, with the facts of how it was computed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ckwork.config.config import Config
from ckwork.model.stream_k import StreamKPlan


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """What `ckwork.run` returns. In a notebook it displays as the pictures that apply to it."""

    out: Any = field(repr=False)
    config: Config = field(repr=False)
    arch: str
    backend: str  # "gpu", or "cpu" for the emulator
    m: int
    n: int
    k: int
    num_cu: int = field(repr=False)
    occupancy: int = field(repr=False)
    k_batch: int = field(repr=False)
    plan: StreamKPlan | None = field(repr=False)
    notes: tuple[str, ...] = ()  # what ckwork had to do on the way, such as copies
    trace: Any = field(default=None, repr=False)
