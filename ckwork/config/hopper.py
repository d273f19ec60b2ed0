"""What TMA and wgmma decide for a kernel with the Hopper main loop."""

from __future__ import annotations

import dataclasses
from typing import Any

from ckwork.config.config import Config
from ckwork.config.geometry import COPY_FIELDS
from ckwork.hardware.targets import target

HOPPER_MAX_STAGES = 8

_UNUSED = (
    *(f"{operand}_{name}" for operand in "ab" for name in COPY_FIELDS),
    *("m_repeat_per_shuffle", "n_repeat_per_shuffle", "c_cluster_lengths", "c_scalar_per_vector"),
    *("epilogue", "pipeline", "loop_scheduler", "gemm_spec", "k_per_instruction", "ak1", "bk1"),
)
HOPPER_FIELDS: dict[str, Any] = {name: value for name, value in Config().fields().items() if name in _UNUSED} | {
    "instruction": "wgmma",
    "k_per_block": 64,  # one 128-byte row of TMA's swizzle
    "lds_swizzle": "xor",
    "a_lds_extra": 0,
    "b_lds_extra": 0,
}


def deepest_ring(config: Config) -> int:
    """The most slabs that fit in LDS at once."""
    room = target("sm_90").lds_per_block
    depths = range(HOPPER_MAX_STAGES, 1, -1)
    return next((depth for depth in depths if dataclasses.replace(config, num_prefetch=depth).lds_bytes <= room), 2)
