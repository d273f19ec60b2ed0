"""Config: every compile-time choice of a kernel."""

from __future__ import annotations

import dataclasses
from typing import Any

from ckwork.config import geometry
from ckwork.config.fields import checked_field

Axes = tuple[int, int, int]  # K0, rows, K1


@dataclasses.dataclass(frozen=True, kw_only=True)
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


FIELD_NAMES = tuple(field.name for field in dataclasses.fields(Config))
