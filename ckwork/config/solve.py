"""Config.replace: after the named fields change, each group of dependent fields is worked out in turn.

A group is left alone unless something that it depends on has changed. If nothing fits, it keeps its
values, and the rules then say what is wrong.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ckwork.config import geometry, search, types
from ckwork.config.config import Config
from ckwork.config.fields import checked_field
from ckwork.config.geometry import K1
from ckwork.config.hopper import decided_fields, deepest_ring
from ckwork.config.ops import output_op
from ckwork.config.search import Fields
from ckwork.hardware.dtypes import size_of

_DEFAULT = Config().fields()
_SHUFFLE_FIELDS = ("m_repeat_per_shuffle", "n_repeat_per_shuffle", "c_cluster_lengths", "c_scalar_per_vector")
_TILING_FIELDS = (
    "instruction",
    "block_size",
    *(f"{axis}_{name}" for axis in "mn" for name in ("per_block", "per_instruction", "repeat")),
)

# Fields that mean nothing to a kernel must have these values, so that none is ever accepted and ignored.
DIRECT_STORE_FIELDS = {name: _DEFAULT[name] for name in _SHUFFLE_FIELDS} | {"c_scalar_per_vector": 1}


def replace(old: Config, changes: Mapping[str, Any]) -> Config:
    named = {name: checked_field(name, value) for name, value in changes.items()}
    new = dataclasses.replace(old, **named)
    for group in _GROUPS:
        solved = {name: value for name, value in group(old, new, named).items() if name not in named}
        if _differs(new, solved):
            new = dataclasses.replace(new, **solved)
    return new


def changes_between(old: Config, wanted: Config) -> Fields:
    """What `replace` must be given to turn `old` into exactly `wanted`."""
    changes: Fields = {}
    while (reached := replace(old, changes)) != wanted:
        changes |= {name: value for name, value in wanted.fields().items() if getattr(reached, name) != value}
    return changes


def _differs(config: Config, fields: Fields) -> bool:
    return any(getattr(config, name) != value for name, value in fields.items())


def _changed(old: Config, new: Config, names: Iterable[str]) -> bool:
    return any(getattr(old, name) != getattr(new, name) for name in names)


def _variant(old: Config, new: Config, named: Fields) -> Fields:
    solved: Fields = {}
    if new.variant == old.variant:
        return solved
    if old.variant == "fpa_intb":
        solved |= {"pipeline": "v1", "scale_dtype": None, "b_dtype": new.a_dtype}
    if new.variant == "fpa_intb":
        solved |= {"pipeline": "weight_only", "num_prefetch": 1}
        solved |= {"a_dtype": "f16", "b_dtype": "u8", "scale_dtype": "f16"}
        solved |= dict.fromkeys(("a_lds_dtype", "b_lds_dtype"), "f16")
    if new.variant == "stream_k":
        solved |= {"pipeline": "v1", "num_prefetch": 1, "gemm_spec": "MNKPadding"}
    if not geometry.splits_k(new):
        solved["strategy"] = "Reduction"
    return solved


def _main_loop(old: Config, new: Config, named: Fields) -> Fields:
    if new.mainloop == "hopper" and _changed(old, new, ("mainloop", "variant")):
        return decided_fields(new)
    if new.mainloop != old.mainloop:
        return {"instruction": "mma", "num_prefetch": 1, "block_size": 256}
    if new.pipeline != old.pipeline and new.mainloop == "portable":
        return {"num_prefetch": 1}
    if new.num_prefetch != old.num_prefetch and new.pipeline == "v2":
        return {"pipeline": "v1"}  # the only one with a second stage
    return {}


def _padding(old: Config, new: Config, named: Fields) -> Fields:
    if new.lds_swizzle == old.lds_swizzle:
        return {}
    return dict.fromkeys(("a_lds_extra", "b_lds_extra"), 0 if new.lds_swizzle == "xor" else 1)


def _input_types(old: Config, new: Config, named: Fields) -> Fields:
    if not _changed(old, new, ("a_dtype", "b_dtype")):
        return {}
    solved = {"compute_dtype": types.compute_dtype(new.a_dtype, new.b_dtype)}
    if old.c_dtype == types.result_dtype(old.a_dtype, old.b_dtype):
        solved["c_dtype"] = types.result_dtype(new.a_dtype, new.b_dtype)
    # A slab keeps its size in bytes, as in CK's own instances.
    ratio = size_of(old.compute_dtype) / size_of(named.get("compute_dtype", solved["compute_dtype"]))
    depths = {name: max(1, int(getattr(new, name) * ratio)) for name in ("k_per_block", "ak1", "bk1")}
    return solved | {name: depth if name == "k_per_block" else min(depth, 16) for name, depth in depths.items()}


def _sum_types(old: Config, new: Config, named: Fields) -> Fields:
    if new.compute_dtype == old.compute_dtype:
        return {}
    return dict.fromkeys(("a_lds_dtype", "b_lds_dtype"), new.compute_dtype) | {
        "acc_dtype": types.acc_dtype(new.compute_dtype)
    }


def _shuffle_follows_c(old: Config, new: Config) -> bool:
    """CK's split-K op always shuffles in C's type, so keeping to that lets its instances go back to CK."""
    is_ck_split_k = (new.variant, new.strategy) == ("split_k", "Atomic")
    on_purpose = old.cshuffle_dtype == old.c_dtype and (is_ck_split_k or old.c_dtype != old.acc_dtype)
    return on_purpose and new.c_dtype in ("f16", "bf16", "f32")


def _output_types(old: Config, new: Config, named: Fields) -> Fields:
    solved: Fields = {}
    if _shuffle_follows_c(old, new):
        solved["cshuffle_dtype"] = new.c_dtype
    elif _changed(old, new, ("acc_dtype", "c_dtype")):
        solved["cshuffle_dtype"] = new.acc_dtype
    if (new.epilogue, new.mainloop) != ("c_shuffle", "portable"):
        solved["cshuffle_dtype"] = new.acc_dtype  # the op gets the sums as they are

    if _changed(old, new, ("op", "c_dtype", "c_layout", "ds_dtypes")):
        count = len(named["ds_dtypes"]) if "ds_dtypes" in named else output_op(new.op).num_d
        kept = [new.c_dtype if dtype == old.c_dtype else dtype for dtype in new.ds_dtypes]
        solved |= {
            "ds_dtypes": tuple([*kept, *[new.c_dtype] * count][:count]),
            "ds_layouts": (new.c_layout,) * count,
        }
    return solved


def _chunks(old: Config, new: Config, named: Fields) -> Fields:
    """K1 divides k_per_block, and holds any vector that was asked for along it."""
    solved = {}
    for side in geometry.operands(new):
        along_k1 = ["dst_scalar_per_vector", *(["src_scalar_per_vector"] if side.k_contiguous else [])]
        widths = [named.get(f"{side.name}_{field}", 1) for field in along_k1]
        k1 = max([side.k1, *(width for width in widths if width in search.VECTOR_WIDTHS)])
        if k1 != side.k1 or new.k_per_block != old.k_per_block:
            solved[f"{side.name}k1"] = math.gcd(new.k_per_block, k1)
    if new.variant == "multiple_d" or old.ak1 != old.bk1:
        return solved
    # CK's other ops have one K1 for both operands.
    moved = [k1 for name in ("ak1", "bk1") if (k1 := named.get(name, solved.get(name))) not in (None, old.ak1)]
    return dict.fromkeys(("ak1", "bk1"), moved[0]) if moved else solved


def _tiling(old: Config, new: Config, named: Fields) -> Fields:
    if new.mainloop == "hopper" or not _changed(old, new, _TILING_FIELDS):
        return {}
    # RDNA has no second register file for the sums, so it runs out sooner.
    limit = 64 if new.instruction == "wmma" else 128
    if new.instruction == old.instruction:
        limit = max(limit, geometry.accumulators_per_lane(old))
    return search.tiling(new, named, limit)


def _instruction_depth(old: Config, new: Config, named: Fields) -> Fields:
    changed = _changed(old, new, ("instruction", "m_per_instruction", "compute_dtype"))
    return {"k_per_instruction": None} if changed else {}


def _stages(old: Config, new: Config, named: Fields) -> Fields:
    if new.mainloop != "hopper" or not _changed(old, new, ("mainloop", "variant", "loop_scheduler", *_TILING_FIELDS)):
        return {}
    decided = decided_fields(new)  # again, because the groups in between know only the portable loop
    return decided | {"num_prefetch": deepest_ring(dataclasses.replace(new, **decided))}


def _width_to_keep(width: int, room: int, old_dtype: str, new_dtype: str) -> int:
    """A vector that was narrower than it had to be was narrowed on purpose, for odd sizes. It stays so."""
    widest = search.widest_vector(new_dtype)
    return min(width, widest) if width < math.gcd(room, search.widest_vector(old_dtype)) else widest


def _block_copy(name: str, old: Config, new: Config, named: Fields) -> Fields:
    before, side = geometry.operand(old, name), geometry.operand(new, name)
    if new.mainloop == "hopper":
        return {}
    inputs = ("slab", "dtype", "lds_dtype", "k_contiguous")
    same_job = all(getattr(before, field) == getattr(side, field) for field in inputs)
    if f"{name}_src_vector_dim" in named and side.src_vector_dim != side.contiguous_axis:
        named = {f"{name}_src_scalar_per_vector": 1} | named  # across the grain, only single elements are right
        same_job = same_job and side.src_scalar_per_vector == 1
    if same_job and not _changed(old, new, ("block_size", "mainloop")):
        fits = side.box[side.src_vector_dim] % side.src_scalar_per_vector == 0
        if side == before or (fits and side.box[K1] % side.dst_scalar_per_vector == 0):
            return {}
    room = before.box[before.contiguous_axis]
    if old.instruction != new.instruction and before.k_contiguous == side.k_contiguous:
        room = geometry.WIDEST_ACCESS  # never wider on another GPU, so that every size that ran still does
    widest = _width_to_keep(before.src_scalar_per_vector, room, before.dtype, side.dtype)
    turned = search.copy_direction(side) if side.k_contiguous != before.k_contiguous else {}
    return turned | search.block_copy(new, side, named, widest)


def _repeats_per_shuffle(old: Config, new: Config, named: Fields) -> Fields:
    if new.epilogue == "direct":
        return DIRECT_STORE_FIELDS if old.epilogue != "direct" else {}
    if new.mainloop == "hopper" or not _changed(old, new, ("epilogue", *_TILING_FIELDS)):
        return {}
    wanted = (new.m_repeat_per_shuffle, new.n_repeat_per_shuffle)
    if _changed(old, new, ("epilogue", "instruction")):
        wanted = (1, 4 if new.instruction == "mma" else 1)  # mma.sync's results are only 8 columns wide
    return {
        "m_repeat_per_shuffle": math.gcd(wanted[0], new.m_repeat),
        "n_repeat_per_shuffle": math.gcd(wanted[1], new.n_repeat),
    }


def _shuffle_cluster(old: Config, new: Config, named: Fields) -> Fields:
    if new.epilogue == "direct" or new.mainloop == "hopper":
        return {}
    inputs = ("block_size", "c_dtype", "c_layout", "epilogue", "mainloop")
    if geometry.shuffle_patch(old) == geometry.shuffle_patch(new) and not _changed(old, new, inputs):
        fits = geometry.shuffle_box(new)[new.c_layout == "row"] % new.c_scalar_per_vector == 0
        if fits or not _changed(old, new, _SHUFFLE_FIELDS):
            return {}
    widest = search.widest_vector(new.c_dtype)
    if (old.epilogue, old.mainloop) == ("c_shuffle", "portable"):
        room = geometry.shuffle_box(old)[old.c_layout == "row"]
        if old.instruction != new.instruction:
            room = geometry.WIDEST_ACCESS
        widest = _width_to_keep(old.c_scalar_per_vector, room, old.c_dtype, new.c_dtype)
    return search.shuffle_cluster(new, named, widest)


_GROUPS = (
    _variant,
    _main_loop,
    _padding,
    _input_types,
    _sum_types,
    _output_types,
    _chunks,
    _tiling,
    _instruction_depth,
    _stages,
    partial(_block_copy, "a"),
    partial(_block_copy, "b"),
    _repeats_per_shuffle,
    _shuffle_cluster,
)
