"""The benchmark's problems, by family, and the speed that each family should reach."""

from __future__ import annotations

from dataclasses import dataclass

Sizes = tuple[int, int, int]


@dataclass(frozen=True)
class Family:
    """fp16 with float32 sums, and A row-major. The targets are for the geometric mean of peer time / our time."""

    name: str
    shapes: tuple[Sizes, ...]
    must: float
    goal: float
    b_layout: str = "col"
    op: str = "PassThrough"
    int8_weights: bool = False
    arguments: tuple[tuple[str, str], ...] = ()  # for ck.gemm, which otherwise chooses for itself


_SQUARE = ((2048, 2048, 2048), (4096, 4096, 4096), (8192, 8192, 8192), (3840, 4096, 4096))
_FUSED = ((8192, 3072, 768), (4096, 4096, 1024), (16384, 1024, 512))
_QUANTISED = ((1536, 3072, 8192), (2304, 2048, 16384), (2560, 3584, 8192), (1280, 1792, 16384))
_DEEP = ((128, 128, 65536), (256, 256, 32768), (512, 512, 16384), (64, 1024, 16384))

FAMILIES = {
    family.name: family
    for family in (
        Family("square", _SQUARE, 0.97, 1.05),
        Family("row_major_b", ((4096, 4096, 4096), (4000, 4000, 4000)), 0.93, 1.05, b_layout="row"),
        Family("quantised", _QUANTISED, 0.90, 1.05),
        Family("deep_k", _DEEP, 1.00, 1.25),
        Family("add_fast_gelu", _FUSED, 1.00, 1.20, op="AddFastGelu"),
        Family("add_multiply", _FUSED, 1.25, 1.55, op="AddMultiply"),
        Family("int8_weights", ((1, 8192, 8192), (16, 8192, 8192), (16, 28672, 8192)), 1.50, 1.90, int8_weights=True),
        Family("portable", _SQUARE, 0.35, 0.35, arguments=(("mainloop", "portable"),)),
    )
}
