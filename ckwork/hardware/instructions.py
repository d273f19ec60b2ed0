"""Matrix instructions: which ones a target has, and which lane holds which element.

AMD's shapes, cycles and lane maps agree with its Matrix Instruction Calculator 1.3.2. That tool lacks
gfx950, whose entries follow Composable Kernel and IREE. NVIDIA's follow the PTX ISA.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

from ckwork.errors import one_of
from ckwork.hardware.targets import Target, target

# [lane][element] -> (row, column), or None for a register slot that the instruction leaves alone.
LaneMap = list[list[tuple[int, int] | None]]


@dataclass(frozen=True)
class MatrixInstruction:
    """D = A x B + D for one wave, where A is m x k and B is k x n."""

    name: str
    target: Target
    m: int
    n: int
    k: int
    a_dtype: str
    b_dtype: str
    d_dtype: str
    cycles: int | None = None

    @property
    def wave_size(self) -> int:
        return self.target.wave_size

    @cached_property
    def a(self) -> LaneMap:
        """[lane][element] -> (row, k). Elements count up from the low bits of the first register."""
        return [list(self._a_of(lane)) for lane in range(self.wave_size)]

    @cached_property
    def b(self) -> LaneMap:
        """[lane][element] -> (k, column)."""
        if self.target.is_amd:  # B mirrors A
            return [[(k, row) for row, k in self._a_of(lane)] for lane in range(self.wave_size)]
        return [[(k, row) for row, k in self._a_of(lane) if row < 8] for lane in range(self.wave_size)]

    @cached_property
    def d(self) -> LaneMap:
        """[lane][element] -> (row, column)."""
        return [self._d_of(lane) for lane in range(self.wave_size)]

    def _a_of(self, lane: int) -> list[tuple[int, int]]:
        family = self.target.family
        if family == "nvidia":
            per_register = 4 if self.a_dtype == "i8" else 2
            starts = range(lane % 4 * per_register, self.k, 4 * per_register)
            rows = (lane // 4, lane // 4 + 8)
            return [(row, k + i) for k in starts for row in rows for i in range(per_register)]
        group, row = divmod(lane, self.m)
        if family == "rdna3":  # both half-waves hold all of K
            return [(row, k) for k in range(self.k)]
        if family == "rdna4" and self.a_dtype != "i8":
            return [(row, i // 4 * 8 + group * 4 + i % 4) for i in range(8)]
        count = self.m * self.k // self.wave_size
        return [(row, group * count + i) for i in range(count)]

    def _d_of(self, lane: int) -> list[tuple[int, int] | None]:
        family, groups = self.target.family, self.wave_size // self.n
        group, column = divmod(lane, self.n)
        elements = range(self.m // groups)
        if family == "nvidia":
            return [(lane // 4 + i // 2 * 8, lane % 4 * 2 + i % 2) for i in elements]
        if family == "rdna3" and self.d_dtype == "f16":  # each result has a register to itself
            return [slot for i in elements for slot in ((2 * i + group, column), None)]
        if family == "rdna3" or self.d_dtype == "f64":
            return [(i * groups + group, column) for i in elements]
        run = 8 if family == "rdna4" else 4
        return [((i // run * groups + group) * run + i % run, column) for i in elements]


# Per input type: its suffix, K and cycles of the 32 x 32 form. The 16 x 16 form is twice as deep in half the time.
_CDNA1 = [("f16", "f16", 8, 64), ("bf16", "bf16", 4, 64), ("f32", "f32", 2, 64), ("i8", "i8", 8, 64)]
_CDNA3 = [("f16", "_f16", 8, 32), ("bf16", "_bf16", 8, 32), ("f32", "_f32", 2, 64), ("i8", "_i8", 16, 32)]
_MFMA = {
    "gfx908": _CDNA1,
    "gfx90a": [*_CDNA1, ("bf16", "bf16_1k", 8, 64)],
    "gfx942": _CDNA3,
    "gfx950": [*_CDNA3, ("f16", "_f16", 16, 32), ("bf16", "_bf16", 16, 32)],
}
_EIGHT_BIT_FLOATS = {"f8": "fp8", "bf8": "bf8"}


def _mfma(gpu: Target) -> list[MatrixInstruction]:
    kinds = [(dtype, dtype, suffix, k, cycles) for dtype, suffix, k, cycles in _MFMA[gpu.name]]
    cdna3_or_later = gpu.name in ("gfx942", "gfx950")
    if cdna3_or_later:
        pairs = _EIGHT_BIT_FLOATS.items()
        kinds += [(a, b, f"_{a_name}_{b_name}", 16, 32) for a, a_name in pairs for b, b_name in pairs]
    found = []
    for a, b, suffix, k, cycles in kinds:
        d = "i32" if a == "i8" else "f32"
        for side, depth, time in ((32, k, cycles), (16, 2 * k, cycles // 2)):
            name = f"v_mfma_{d}_{side}x{side}x{depth}{suffix}"
            found.append(MatrixInstruction(name, gpu, side, side, depth, a, b, d, time))
    if gpu.name != "gfx908":
        name = "v_mfma_f64_16x16x4" + ("_f64" if cdna3_or_later else "f64")
        cycles = 64 if gpu.name == "gfx950" else 32
        found.append(MatrixInstruction(name, gpu, 16, 16, 4, "f64", "f64", "f64", cycles))
    return found


def _wmma(gpu: Target) -> list[MatrixInstruction]:
    found = []
    for dtype, d in (("f16", "f32"), ("bf16", "f32"), ("f16", "f16"), ("i8", "i32")):
        name = f"v_wmma_{d}_16x16x16_{'iu8' if dtype == 'i8' else dtype}"
        cycles = 32 if gpu.family == "rdna3" else 8 if dtype == "i8" else 16
        found.append(MatrixInstruction(name, gpu, 16, 16, 16, dtype, dtype, d, cycles))
    return found


def _mma(gpu: Target) -> list[MatrixInstruction]:
    kinds = [("f16", "f32", 8)]
    if gpu.sm >= 80:
        kinds += [("f16", "f32", 16), ("bf16", "f32", 16), ("i8", "i32", 16), ("i8", "i32", 32)]
    found = []
    for dtype, d, k in kinds:
        types = f"{d}.{dtype}.{dtype}.{d}".replace("i", "s")
        found.append(MatrixInstruction(f"mma.sync.m16n8k{k}.{types}", gpu, 16, 8, k, dtype, dtype, d))
    return found


@cache
def instructions_of(gpu: Target) -> tuple[MatrixInstruction, ...]:
    """The single-block, dense matrix instructions that ckwork knows on `gpu`."""
    return tuple({"mfma": _mfma, "wmma": _wmma, "mma": _mma}[gpu.instruction](gpu))


def matrix_instruction(arch: str, name: str) -> MatrixInstruction:
    """An instruction with its lane maps `.a`, `.b` and `.d`, each [lane][element] -> (row, column)."""
    gpu = target(arch)
    known = {instruction.name: instruction for instruction in instructions_of(gpu)}
    return known[one_of(f"{gpu.name} instruction", name, known)]
