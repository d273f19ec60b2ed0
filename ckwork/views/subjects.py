"""What a view can be given, and how it gets from that to a model."""

from __future__ import annotations

from typing import Any

from ckwork.config.config import Config
from ckwork.config.retarget import for_family
from ckwork.config.rules import require_legal
from ckwork.errors import BadType
from ckwork.hardware.targets import Target, target
from ckwork.model.tile_map import TileMap
from ckwork.runtime.record import Run

_TYPICAL_ARCH = {"mfma": "gfx942", "wmma": "gfx1100", "mma": "sm_90", "wgmma": "sm_90"}


def refuse(view: str, subject: Any, wanted: str) -> BadType:
    return BadType(f"The subject of {view} must be {wanted}, not {type(subject).__name__}.")


def tiles_of(run: Run) -> TileMap:
    config = run.config
    k_batch = run.k_batch if config.variant == "split_k" else None
    return TileMap(run.m, run.n, config.m_per_block, config.n_per_block, config.m01, k_batch, config.groups)


def remark_on_blocks(run: Run) -> str:
    if run.config.mainloop != "hopper" or run.config.variant != "multiple_d":
        return ""
    return " The Hopper loop's blocks are persistent: each block here is one turn of the block on that CU."


def kernel_of(view: str, subject: Config | Run, arch: str | None) -> tuple[Config, Target]:
    """A config that keeps the rules, and its GPU. On another family of GPUs it is retargeted, as in gemm."""
    if isinstance(subject, Run):
        config, own_arch = subject.config, subject.arch
    elif isinstance(subject, Config):
        config, own_arch = subject, _TYPICAL_ARCH[subject.instruction]
    else:
        raise refuse(view, subject, "a Config or a Run")
    gpu = target(own_arch if arch is None else arch)
    config = for_family(config, gpu)
    require_legal(config, gpu)
    return config, gpu
