"""A good fp16 kernel for each variant, family of GPUs and shape of problem."""

from __future__ import annotations

from functools import cache

from ckwork.config.config import Config
from ckwork.config.fields import VARIANTS
from ckwork.errors import one_of
from ckwork.hardware.targets import Target, target

SHAPES = ("large", "skinny", "deep")

# m_per_block, n_per_block, k_per_block, block_size and the instruction's side.
# A target's own entry goes before its instruction's. docs/amd.md gives the reasons for AMD's.
_TILES = {
    "mfma": {
        "large": (128, 128, 32, 256, 32),
        "skinny": (16, 64, 64, 128, 16),
        "deep": (64, 64, 64, 256, 32),
    },
    # Its instructions are twice as deep, so a slab must be too, or the barriers would come twice as often.
    "gfx950": {
        "large": (128, 128, 64, 256, 32),
        "deep": (64, 64, 128, 256, 32),
    },
    # With two small accumulators, clang moves them between the MI100's two register files on every trip.
    "gfx908": {"skinny": (16, 32, 64, 128, 16)},
    "wmma": {
        "large": (128, 128, 32, 256, 16),
        "skinny": (16, 64, 64, 128, 16),
        "deep": (64, 64, 64, 128, 16),
    },
    # Fewer warps read less LDS. On older GPUs their 64 x 64 shares of the tile would spill.
    "sm_90": {"large": (128, 128, 64, 128, 16)},
    "mma": {
        "large": (128, 128, 64, 256, 16),
        "skinny": (16, 128, 64, 128, 16),
        "deep": (64, 64, 64, 128, 16),
    },
}


def default_arch(variant: str | None) -> str:
    """The GPU that CK wrote the variant for."""
    return "gfx1100" if variant in ("wmma", "fpa_intb") else "gfx942"


def preset(variant: str, arch: str | Target | None = None, shape: str = "large") -> Config:
    variant = one_of("variant", variant, VARIANTS)
    return _preset(variant, target(default_arch(variant) if arch is None else arch), one_of("shape", shape, SHAPES))


@cache
def _preset(variant: str, gpu: Target, shape: str) -> Config:
    m, n, k, block_size, side = (_TILES[gpu.instruction] | _TILES.get(gpu.name, {}))[shape]
    return Config().replace(
        variant=variant,
        instruction=gpu.instruction,
        m_per_block=m,
        n_per_block=n,
        k_per_block=k,
        block_size=block_size,
        m_per_instruction=side,
        # No amount of padding beats XOR's bank conflicts, and with a row-major B it is far worse.
        lds_swizzle="xor" if gpu.is_amd else "none",
        groups=gpu.xcds if gpu.xcds > 1 else None,
    )
