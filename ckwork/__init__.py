"""ckwork: a workbench for learning how fast GPU matrix multiplication works."""

from __future__ import annotations

import importlib
from typing import Any

from ckwork import display
from ckwork.config.config import Config
from ckwork.errors import Error
from ckwork.hardware.banks import bank_conflicts
from ckwork.hardware.instructions import matrix_instruction
from ckwork.model.stream_k import stream_k_plan
from ckwork.model.tile_map import tile_map
from ckwork.runtime.build import build
from ckwork.runtime.gemm import gemm, run
from ckwork.runtime.record import Run

__version__ = "0.1.0"
__all__ = [
    "Config",
    "Error",
    "Run",
    "bank_conflicts",
    "build",
    "gemm",
    "matrix_instruction",
    "run",
    "stream_k_plan",
    "tile_map",
]

display.install()


def __getattr__(name: str) -> Any:
    """These need plotly and the widgets, which a GPU server may not have."""
    if name in ("views", "widgets"):
        return importlib.import_module(f"ckwork.{name}")
    raise AttributeError(f"module 'ckwork' has no attribute {name!r}")
