"""Turns a call into the Config that will run, and says how each array gets to it."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from ckwork.config import types
from ckwork.config.config import Config
from ckwork.config.presets import preset
from ckwork.config.retarget import for_family
from ckwork.config.rules import Finding, Refused, violations
from ckwork.hardware.dtypes import numpy_dtype
from ckwork.hardware.targets import Target
from ckwork.model import choose
from ckwork.runtime.arrays import Form
from ckwork.runtime.layout import Placement, lies_as, natural_layout, place
from ckwork.runtime.operands import Operands, dtype_of
from ckwork.runtime.request import Request

_OUTPUT_TYPES = ("f16", "bf16", "f32", "f8", "i8", "i32")
_LAYOUT_WORDS = {"row": "row-major", "col": "column-major"}


class Placements(NamedTuple):
    a: Placement
    b: Placement
    c: Placement
    ds: tuple[Placement, ...]


def select_config(request: Request, operands: Operands, target: Target, num_cu: int) -> Config:
    if isinstance(request.kernel, Config):
        config = for_family(request.kernel, target)
        if config.variant == "fpa_intb":  # the same kernel, but for one XOR on each weight
            config = dataclasses.replace(config, b_dtype=dtype_of("b", operands.b, target, ("i8", "u8")))
        _check_output_layouts(config, operands)
    else:
        config = _config_for_arrays(request, operands, target, num_cu)
    _check_types(config, operands, target)
    return config


def _config_for_arrays(request: Request, operands: Operands, target: Target, num_cu: int) -> Config:
    fields = _fields_from_arrays(request, operands, target) | dict(request.fields)
    variant = request.variant or choose.choose_variant(operands.sizes, target, num_cu)
    if fields.get("mainloop", "hopper" if target.sm == 90 else "portable") == "hopper":
        config = choose.hopper_config(variant, operands.sizes, target, num_cu, fields)
        if "mainloop" in fields or _tma_can_run(config, operands, target):
            return config
    # sk_blocks only makes sense for a tile that the caller can foresee.
    shape = "large" if request.sk_blocks is not None else choose.shape_of(operands.sizes, num_cu)
    return _narrowed(preset(variant, target, shape).replace(**fields), operands, target, fields)


def _fields_from_arrays(request: Request, operands: Operands, target: Target) -> dict[str, Any]:
    if request.variant == "fpa_intb":
        a, b = dtype_of("a", operands.a, target, ("f16",)), dtype_of("b", operands.b, target, ("i8", "u8"))
    else:
        a, b = dtype_of("a", operands.a, target), dtype_of("b", operands.b, target)
    out = operands.out
    # A single row or column stays row-major, like the Ds that go with it.
    c_layout = natural_layout(out) if out and min(out.shape) > 1 else "row"
    return {
        "a_dtype": a,
        "b_dtype": b,
        "c_dtype": dtype_of("out", out, target, _OUTPUT_TYPES) if out else types.result_dtype(a, b),
        "ds_dtypes": tuple(dtype_of(f"ds[{i}]", d, target, _OUTPUT_TYPES) for i, d in enumerate(operands.ds)),
        "a_layout": natural_layout(operands.a),
        "b_layout": natural_layout(operands.b),
        "c_layout": c_layout,
    }


def _check_types(config: Config, operands: Operands, target: Target) -> None:
    expected = [("a", operands.a, config.a_dtype), ("b", operands.b, config.b_dtype)]
    expected += [(f"ds[{i}]", *pair) for i, pair in enumerate(zip(operands.ds, config.ds_dtypes, strict=False))]
    if operands.scale:
        expected.append(("scale", operands.scale, "f16"))
    if operands.out:
        expected.append(("out", operands.out, config.c_dtype))
    for name, form, dtype in expected:
        dtype_of(name, form, target, (dtype,))


def _check_output_layouts(config: Config, operands: Operands) -> None:
    """CK's rule, which holds for a Config: the output and the Ds all have the kernel's layout."""
    other = "col" if config.c_layout == "row" else "row"
    arrays = {f"ds[{index}]": d for index, d in enumerate(operands.ds)} | {"out": operands.out}
    findings = [
        Finding(
            "ds_layouts" if name != "out" else "c_layout",
            f"{name} is {_LAYOUT_WORDS[other]}, but this kernel's output and Ds are {_LAYOUT_WORDS[config.c_layout]}. "
            f"Give it that layout, or name the variant and let ckwork copy it.",
        )
        for name, form in arrays.items()
        if form and all(form.strides) and lies_as(form, other) and not lies_as(form, config.c_layout)
    ]
    if findings:
        raise Refused(f"This {config.variant} kernel can't take these arrays", findings)


def _as_they_lie(config: Config, operands: Operands, target: Target) -> Placements:
    m, n, _ = operands.sizes
    new_output = Form((m, n), (0, 0), numpy_dtype(config.c_dtype, target), 0, on_gpu=False)
    return Placements(
        place(operands.a, config.a_layout),
        place(operands.b, config.b_layout),
        place(operands.out or new_output, config.c_layout),
        tuple(place(d, config.c_layout, keep_broadcast=True) for d in operands.ds),
    )


def _tma_can_run(config: Config, operands: Operands, target: Target) -> bool:
    a, b, c, ds = _as_they_lie(config, operands, target)
    addressable = a.suits_tma and b.suits_tma and c.suits_tma and all(d.allows(config.c_scalar_per_vector) for d in ds)
    return addressable and not any(violations(config, target, operands.sizes))


def _narrowed(config: Config, operands: Operands, target: Target, named: dict[str, Any]) -> Config:
    """The config with vectors no wider than the arrays allow. Widths that the caller named are kept."""
    a, b, c, ds = _as_they_lie(config, operands, target)
    narrower = {}
    for field, matrices in (
        ("a_src_scalar_per_vector", [a]),
        ("b_src_scalar_per_vector", [b]),
        ("c_scalar_per_vector", [c, *ds]),
    ):
        width = getattr(config, field)
        while width > 1 and not all(matrix.allows(width) for matrix in matrices):
            width //= 2
        if width != getattr(config, field) and field not in named:
            narrower[field] = width
    return dataclasses.replace(config, **narrower)


def place_all(config: Config, operands: Operands, target: Target) -> Placements:
    """In place wherever this kernel can address the array, and otherwise as a copy."""

    def fitted(matrix: Placement, width: int, through_tma: bool) -> Placement:
        return matrix if matrix.allows(width) and (matrix.suits_tma or not through_tma) else matrix.copied()

    a, b, c, ds = _as_they_lie(config, operands, target)
    tma = config.mainloop == "hopper"
    if config.strategy == "Atomic" and not c.is_dense:
        c = c.copied()  # a memset must be able to zero it
    return Placements(
        fitted(a, config.a_src_scalar_per_vector, tma),
        fitted(b, config.b_src_scalar_per_vector, tma),
        fitted(c, config.c_scalar_per_vector, tma),
        tuple(fitted(d, config.c_scalar_per_vector, through_tma=False) for d in ds),
    )
