"""Config: every compile-time choice of a kernel."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from ckwork.config import geometry
from ckwork.config.fields import checked_field

Axes = tuple[int, int, int]  # K0, rows, K1


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Config:
    """The compile-time choices of one kernel. Start from `Config.preset` or `Config.from_ck`.

    A Config may hold choices that don't fit together, so that `ckwork.explain` can say why they don't.
    """

    variant: str = "multiple_d"
    mainloop: str = "portable"
    epilogue: str = "c_shuffle"
    strategy: str = "Reduction"

    a_dtype: str = "f16"
    b_dtype: str = "f16"
    c_dtype: str = "f16"
    ds_dtypes: tuple[str, ...] = ()
    scale_dtype: str | None = None
    a_lds_dtype: str = "f16"
    b_lds_dtype: str = "f16"
    compute_dtype: str = "f16"
    acc_dtype: str = "f32"
    cshuffle_dtype: str = "f32"

    a_layout: str = "row"
    b_layout: str = "col"
    c_layout: str = "row"
    ds_layouts: tuple[str, ...] = ()

    a_op: str = "PassThrough"
    b_op: str = "PassThrough"
    op: str = "PassThrough"

    gemm_spec: str = "MNKPadding"
    m01: int = 8
    groups: int | None = None

    block_size: int = 256
    m_per_block: int = 128
    n_per_block: int = 128
    k_per_block: int = 32
    ak1: int = 8
    bk1: int = 8

    instruction: str = "mfma"
    m_per_instruction: int = 32
    n_per_instruction: int = 32
    k_per_instruction: int | None = None  # None: the deepest that suits the target
    m_repeat: int = 2
    n_repeat: int = 2

    pipeline: str = "v1"
    num_prefetch: int = 1
    loop_scheduler: str = "Default"
    lds_swizzle: str = "none"

    a_cluster_lengths: Axes = (4, 64, 1)
    a_cluster_order: Axes = (1, 0, 2)
    a_src_access_order: Axes = (1, 0, 2)
    a_src_vector_dim: int = 2
    a_src_scalar_per_vector: int = 8
    a_dst_scalar_per_vector: int = 8
    a_lds_extra: int = 1

    b_cluster_lengths: Axes = (4, 64, 1)
    b_cluster_order: Axes = (1, 0, 2)
    b_src_access_order: Axes = (1, 0, 2)
    b_src_vector_dim: int = 2
    b_src_scalar_per_vector: int = 8
    b_dst_scalar_per_vector: int = 8
    b_lds_extra: int = 1

    m_repeat_per_shuffle: int = 1
    n_repeat_per_shuffle: int = 1
    c_cluster_lengths: tuple[int, int, int, int] = (1, 32, 1, 8)
    c_scalar_per_vector: int = 8

    def __post_init__(self) -> None:
        for name, value in self.fields().items():
            object.__setattr__(self, name, checked_field(name, value))

    def __repr__(self) -> str:
        types = f"{self.a_dtype} {self.a_layout} x {self.b_dtype} {self.b_layout} -> {self.c_dtype} {self.c_layout}"
        tile = f"{self.m_per_block} x {self.n_per_block} x {self.k_per_block}"
        instruction = f"{self.instruction} {self.m_per_instruction} x {self.n_per_instruction}"
        op = "" if self.op == "PassThrough" else f", op {self.op!r}"
        return f"<Config {self.variant}: {types}, tile {tile}, {self.block_size} threads, {instruction}{op}>"

    def fields(self) -> dict[str, Any]:
        """Every field by name."""
        return {name: getattr(self, name) for name in FIELD_NAMES}

    @property
    def lds_bytes(self) -> int:
        """The LDS that one block takes."""
        return geometry.lds_bytes(self)

    # The modules behind these methods need the class, so each is imported on first use.

    @staticmethod
    def preset(variant: str, arch: str | None = None, shape: str = "large") -> Config:
        """A good fp16 kernel for `arch`, and for problems that are "large", "skinny" or "deep"."""
        from ckwork.config.presets import preset

        return preset(variant, arch, shape)

    def replace(self, **changes: Any) -> Config:
        """A copy with these fields changed, and the fields that depend on them worked out again."""
        from ckwork.config.solve import replace

        return replace(self, changes)

    def retarget(self, arch: str) -> Config:
        """The same tile, types and op for the matrix instruction and wave size of `arch`."""
        from ckwork.config.retarget import retarget

        return retarget(self, arch)

    @staticmethod
    def from_ck(text: str, names: Mapping[str, Any] | None = None) -> Config:
        """The one CK instance, or profiler's type string, in `text`. `names` defines names that the text doesn't."""
        from ckwork.config.ck_text.reader import read

        reading = read(text, names)
        config = reading.only()
        reading.warn()
        return config

    @staticmethod
    def all_from_ck(text: str, names: Mapping[str, Any] | None = None) -> list[Config]:
        """Every CK instance in `text`, such as a whole instance file, in order."""
        from ckwork.config.ck_text.reader import read

        reading = read(text, names)
        reading.warn()
        return reading.configs

    def to_ck(self, strict: bool = True) -> str:
        """CK's C++ type for this kernel. What CK can't express is refused, or if not `strict`, dropped with a note."""
        from ckwork.config.ck_text.writer import to_ck

        return to_ck(self, strict)

    @property
    def type_string(self) -> str:
        """The name that CK's profiler prints for this kernel."""
        from ckwork.config.ck_text.type_strings import type_string

        return type_string(self)

    @property
    def ck_params(self) -> dict[str, Any]:
        """The template parameters of CK's device op, in order."""
        from ckwork.config.ck_text.params import params_of

        return params_of(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON that `ckwork.load` reads back."""
        from ckwork.config.storage import save

        save(self, path)


FIELD_NAMES = tuple(field.name for field in dataclasses.fields(Config))
