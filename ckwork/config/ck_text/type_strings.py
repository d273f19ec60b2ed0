"""The short names that CK's profiler prints for instances. They leave much out, so reading one means assuming."""

from __future__ import annotations

import itertools
import re
import string
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from ckwork.config import geometry, search, types
from ckwork.config.ck_text import device_ops
from ckwork.config.ck_text.arguments import value_of
from ckwork.config.ck_text.device_ops import DeviceOp, device_op_of
from ckwork.config.ck_text.params import field_of, implied_fields, params_of
from ckwork.config.ck_text.scope import supplied_term
from ckwork.config.ck_text.tokens import Token
from ckwork.config.config import Config
from ckwork.config.fields import CHOICES
from ckwork.config.ops import output_op
from ckwork.config.rules import violations
from ckwork.errors import BadValue, Error

_SPLIT = (
    "{layouts}_B{block_size}_Vec{a_src_scalar_per_vector}x{b_src_scalar_per_vector}x{c_scalar_per_vector}"
    "_{m_per_block}x{n_per_block}x{k0_per_block}x{k1}"
)
_BLOCK = "{block_size}, {m_per_block}, {n_per_block}"
_LOOP = " LoopScheduler: {loop_scheduler}, PipelineVersion: {pipeline}"
_WMMA = (
    "<" + _BLOCK + ", {k_per_block}, {k1}, {m_per_wmma}, {n_per_wmma}, {m_repeat}, {n_repeat}>",
    " AEnableLds: {a_uses_lds}, BEnableLds: {b_uses_lds}, NumPrefetch: {num_prefetch}," + _LOOP,
)
# A head, and a tail that older versions of CK don't print.
_FORMS = {
    device_ops.STREAM_K: ("GemmXdlStreamK_" + _SPLIT, ""),
    device_ops.SPLIT_K: ("GemmXdlSplitKCShuffle_{gemm_spec}_" + _SPLIT, _LOOP),
    device_ops.V2R4: ("DeviceGemmXdlSplitK<" + _BLOCK + ", {k0_per_block}>", ""),
    device_ops.MULTIPLE_D: (
        "DeviceGemmMultipleD_Xdl_CShuffle<" + _BLOCK + ", {k_per_block}, {ak1}, {bk1}, {m_per_xdl}, {n_per_xdl}, "
        "{m_repeat}, {n_repeat}, {a_src_scalar_per_vector}, {b_src_scalar_per_vector}, {m_repeat_per_shuffle}, "
        "{n_repeat_per_shuffle}, {gemm_spec}>",
        _LOOP,
    ),
    **{op: (op.name + _WMMA[0], _WMMA[1]) for op in (device_ops.WMMA, device_ops.FPA_INTB)},
}
_MOST_READ = 1000


def type_string(config: Config) -> str:
    return "".join(_FORMS[device_op_of(config)]).format(**_printed_values(config))


def _printed_values(config: Config) -> dict[str, Any]:
    return params_of(config) | {
        "layouts": "".join(layout[0].upper() for layout in (config.a_layout, config.b_layout, config.c_layout)),
        **{f"{side.name}_uses_lds": int(side.uses_lds) for side in geometry.operands(config)},
    }


@cache
def _pattern(op: DeviceOp) -> re.Pattern[str]:
    def translated(form: str) -> str:
        pattern = ""
        for literal, name, _, _ in string.Formatter().parse(form):
            pattern += re.escape(literal).replace(r"\ ", r"\s{0,40}")
            if name:
                values = "[RC]{3}" if name == "layouts" else "|".join(CHOICES.get(name, ["[0-9]{1,9}"]))
                pattern += f"(?P<{name}>{values})"
        return pattern

    head, tail = _FORMS[op]
    return re.compile(f"{translated(head)}(?:{translated(tail)})?")


def from_type_strings(text: str, names: Mapping[str, str]) -> tuple[list[Config], list[str]]:
    """The nearest config to each type string in `text`, and a note of what each had to assume."""
    matches = sorted(
        ((m, op) for op in _FORMS for m in _pattern(op).finditer(text)), key=lambda found: found[0].start()
    )
    distinct = {match[0]: (match, op) for match, op in matches}
    if len(distinct) > _MOST_READ:
        raise BadValue(f"text has {len(distinct):,} different type strings. Read at most {_MOST_READ:,} at a time.")
    read = {}
    for printed, (match, op) in distinct.items():
        values = {name: int(v) if v.isdigit() else v for name, v in match.groupdict().items() if v is not None}
        try:
            read[printed] = _nearest(op, values, names)
        except Error as error:
            raise BadValue(f"Can't read the type string {printed!r}: {error}") from None
    notes = [f"The type string {printed!r} doesn't identify an instance. {note}" for printed, (_, note) in read.items()]
    return [read[match[0]][0] for match, _ in matches], notes


def _nearest(op: DeviceOp, printed: dict[str, Any], names: Mapping[str, str]) -> tuple[Config, str]:
    known = {field_of(name): value for name, value in printed.items() if name in op.parameters}
    if "layouts" in printed:
        known |= {f"{m}_layout": {"R": "row", "C": "col"}[c] for m, c in zip("abc", printed["layouts"], strict=True)}
    for name, theirs in op.parameters.items():
        if theirs in names and field_of(name) not in known and name.endswith(("_dtype", "_layout", "_op")):
            known[field_of(name)] = value_of(op, name, supplied_term(names[theirs], Token(theirs, 1, 1)))
    if "k0_per_block" in printed:
        known["k_per_block"] *= known.get("ak1", 4)

    def faults(config: Config) -> tuple[int, int]:
        mismatches = sum(_printed_values(config)[name] != value for name, value in printed.items())
        return mismatches, len(list(violations(config)))

    tried = []
    for candidate in _candidates(op, known):
        tried.append((faults(candidate), candidate))
        if tried[-1][0] == (0, 0):
            break
    config = min(tried, key=lambda pair: pair[0])[1]
    assumed = (f"{field}={value!r}" for field, value in _op_fields(config).items() if field not in known)
    return (
        config,
        f"Assumed {', '.join(assumed)}. To set a type, layout or op, pass names, as in {{'ADataType': 'F32'}}.",
    )


def _op_fields(config: Config) -> dict[str, Any]:
    fields = config.fields()
    return {field_of(name): fields[field_of(name)] for name in params_of(config) if field_of(name) in fields}


def _candidates(op: DeviceOp, known: dict[str, Any]) -> Iterator[Config]:
    """One for each pair of layouts, the commonest first."""
    a = known.get("a_dtype", "f32" if op is device_ops.V2R4 else "f16")
    b = known.get("b_dtype", "u8" if op is device_ops.FPA_INTB else a)
    compute = known.get("compute_dtype", types.compute_dtype(a, b))
    given = {"a_dtype": a, "b_dtype": b, "c_dtype": types.result_dtype(a, b), "ak1": 4} | known
    given = {"compute_dtype": compute, "acc_dtype": types.acc_dtype(compute)} | given
    count = output_op(given.get("op", "PassThrough")).num_d
    given |= {"ds_dtypes": (given["c_dtype"],) * count, "ds_layouts": ("row",) * count}
    if op is device_ops.FPA_INTB:
        given["scale_dtype"] = "f16"
    for a_layout, b_layout in itertools.product(("row", "col"), ("col", "row")):
        layouts: dict[str, Any] = {"a_layout": a_layout, "b_layout": b_layout}
        yield search.completed(Config(**layouts | implied_fields(op, given) | given), known)
