"""What TMA and wgmma decide for a kernel with the Hopper main loop."""

from __future__ import annotations

import dataclasses
from typing import Any

from ckwork.config.config import Config
from ckwork.config.geometry import COPY_FIELDS, WARPGROUP, ceil_div
from ckwork.hardware.targets import target

HOPPER_MAX_STAGES = 8  # more were no faster
WEIGHTS_ROWS = (16, 32, 64, 128)  # of A, in a tile of the loop for 8-bit weights

_UNUSED = (
    *(f"{operand}_{name}" for operand in "ab" for name in COPY_FIELDS),
    *("m_repeat_per_shuffle", "n_repeat_per_shuffle", "c_cluster_lengths", "c_scalar_per_vector"),
    *("epilogue", "pipeline", "gemm_spec", "k_per_instruction", "ak1", "bk1"),
)
HOPPER_FIELDS: dict[str, Any] = {name: value for name, value in Config().fields().items() if name in _UNUSED} | {
    "instruction": "wgmma",
    "k_per_block": 64,  # one 128-byte row of TMA's swizzle
    "lds_swizzle": "xor",
    "a_lds_extra": 0,
    "b_lds_extra": 0,
}
_WEIGHTS_FIELDS = HOPPER_FIELDS | {
    "k_per_block": 128,
    "b_src_scalar_per_vector": 16,
    "pipeline": "weight_only",
    "loop_scheduler": "Default",
    "epilogue": "direct",
    "c_scalar_per_vector": 1,
    "block_size": 384,
    "n_per_block": 64,
    "n_per_instruction": 64,
    "m_repeat": 1,
    "n_repeat": 1,
}


def decided_fields(config: Config) -> dict[str, Any]:
    """The fields in which this variant's Hopper loop leaves no choice."""
    if config.variant == "fpa_intb":
        return _WEIGHTS_FIELDS | {"m_per_instruction": config.m_per_block}
    # Two warpgroups share the tile's rows, unless there are too few, or each takes tiles of its own.
    takes_turns = config.loop_scheduler == "Interwave"
    sharers = 1 if takes_turns or config.m_per_block <= 64 else 2
    return HOPPER_FIELDS | {
        "block_size": (2 if takes_turns else sharers) * WARPGROUP + WARPGROUP,
        "m_per_instruction": 64,
        "n_per_instruction": config.n_per_block,
        "m_repeat": ceil_div(config.m_per_block, 64 * sharers),
        "n_repeat": 1,
    }


def ring_depths(config: Config) -> range:
    """Two warpgroups take the slabs of weights in turn, so there the ring is even."""
    return range(HOPPER_MAX_STAGES, 1, -2 if config.variant == "fpa_intb" else -1)


def deepest_ring(config: Config) -> int:
    """The most slabs that fit in LDS at once."""
    room = target("sm_90").lds_per_block
    fitting = (n for n in ring_depths(config) if dataclasses.replace(config, num_prefetch=n).lds_bytes <= room)
    return next(fitting, 2)
