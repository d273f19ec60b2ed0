"""The order in which a wave loads, writes, waits and multiplies in the K loop. It follows mainloop/pipelines.h."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from ckwork.config import geometry
from ckwork.config.config import Config


class Step(NamedTuple):
    """`action` is "load" (to registers), "write" (to LDS), "read" (from LDS), "multiply", "barrier" or "scales".

    A "multiply" reads its fragments as it goes, unless a "read" has fetched them all.
    """

    action: str
    slab: int | None = None
    operand: str = ""


BARRIER = Step("barrier")
_USUAL = {
    "v1": ("v1", 1, "Default"),
    "v1, 2 stages": ("v1", 2, "Default"),
    "v2": ("v2", 1, "Default"),
    "v1, Interwave": ("v1", 1, "Interwave"),
}


def name_of(config: Config) -> str:
    extras = ["2 stages"] * (config.num_prefetch == 2) + ["Interwave"] * (config.loop_scheduler == "Interwave")
    return ", ".join([config.pipeline, *extras])


def alternatives(config: Config) -> dict[str, Config]:
    """The config with each of CK's usual pipelines, and with its own."""
    usual = {
        name: dataclasses.replace(config, pipeline=pipeline, num_prefetch=stages, loop_scheduler=scheduler)
        for name, (pipeline, stages, scheduler) in _USUAL.items()
    }
    return usual | {name_of(config): config}


def steps(config: Config, slabs: int) -> list[Step]:
    """The whole loop over `slabs` slabs, which must be even for v2 and for two stages."""
    loop = _v2 if config.pipeline == "v2" else _two_stages if config.num_prefetch == 2 else _v1
    in_lds = {side.name.upper() for side in geometry.operands(config) if side.uses_lds}
    found = [Step("scales")] if config.variant == "fpa_intb" else []
    for step in loop(config, slabs):
        if step.action == "multiply" and config.loop_scheduler == "Interwave":
            found += [Step("read", step.slab)] * bool(in_lds) + [BARRIER]
        if step.action != "write" or step.operand in in_lds:
            found.append(step)
    return found


def needed_at(order: list[Step], load: Step) -> int:
    """The index of the step that has to wait for this load."""
    users = (Step("write", load.slab, load.operand), Step("multiply", load.slab))
    return next(index for index, step in enumerate(order) if step in users)


def _both(action: str, slab: int) -> list[Step]:
    return [Step(action, slab, "A"), Step(action, slab, "B")]


def _v1(config: Config, slabs: int) -> Iterator[Step]:
    yield from (*_both("load", 0), *_both("write", 0))
    for slab in range(1, slabs):
        a, b = _both("load", slab)
        yield from (a, BARRIER, b) if geometry.operand(config, "b").uses_lds else (a, b, BARRIER)
        yield Step("multiply", slab - 1)
        if config.loop_scheduler != "Interwave":
            yield BARRIER
        yield from _both("write", slab)
    yield from (BARRIER, Step("multiply", slabs - 1))


def _two_stages(config: Config, slabs: int) -> Iterator[Step]:
    yield from (*_both("load", 0), *_both("load", 1))
    for slab in range(slabs):
        yield from _both("write", slab)
        if slab + 2 < slabs:
            yield from _both("load", slab + 2)
        yield from (BARRIER, Step("multiply", slab))
        if slab + 1 < slabs:
            yield BARRIER


def _v2(config: Config, slabs: int) -> Iterator[Step]:
    yield from _both("load", 0)
    for slab in range(slabs):
        for operand in "AB":
            yield Step("write", slab, operand)
            if slab + 1 < slabs:
                yield Step("load", slab + 1, operand)
        yield from (BARRIER, Step("multiply", slab))
        if slab + 1 < slabs:
            yield BARRIER
