"""LDS bank conflicts: how many cycles one wave-wide access takes.

LDS is a row of banks, each serving one 4-byte word a cycle. The hardware serves an instruction in fixed
phases, each a set of lanes, and a phase lasts as long as its busiest bank. docs/hardware.md has the sources.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ckwork.errors import BadType, BadValue, one_of, whole_number
from ckwork.hardware.targets import Target, target

Certainty = Literal["measured", "documented", "assumed", "disputed"]
Phases = tuple[tuple[int, ...], ...]

BANK_BYTES = 4
WIDTHS = (1, 2, 4, 8, 16)
INACTIVE = -1  # stands for an idle lane in an array of addresses

# Some 16-byte reads are served in scattered fours of lanes. Per phase, the first lane of each four:
_SCATTERED_EIGHTS = ((0, 20), (4, 16), (8, 28), (12, 24))
_SCATTERED_SIXTEENS = ((0, 12, 20, 24), (4, 8, 16, 28))

# For widths of 4, 8 and 16 bytes. Whatever isn't listed is assumed.
_CERTAINTY: dict[tuple[str, str], tuple[Certainty, Certainty, Certainty]] = {
    ("gfx908", "read"): ("assumed", "assumed", "documented"),
    ("gfx908", "write"): ("assumed", "assumed", "documented"),
    ("gfx90a", "read"): ("measured", "assumed", "documented"),
    ("gfx90a", "write"): ("assumed", "assumed", "documented"),
    ("gfx942", "read"): ("measured", "measured", "measured"),
    ("gfx942", "write"): ("documented", "assumed", "documented"),
    ("gfx950", "read"): ("disputed", "measured", "measured"),
    ("gfx950", "write"): ("assumed", "measured", "assumed"),
    ("gfx1100", "read"): ("measured", "measured", "measured"),
    ("gfx1201", "read"): ("measured", "measured", "measured"),
}


@dataclass(frozen=True)
class BankRule:
    """How one kind of LDS instruction is served on one target."""

    target: Target
    op: str
    width_bytes: int
    banks: int
    phases: Phases
    certainty: Certainty

    def words_of(self, addresses: NDArray[np.int64]) -> NDArray[np.int64]:
        """[..., lane] byte addresses -> [..., lane, word] the words touched, INACTIVE for idle lanes."""
        words = addresses[..., None] // BANK_BYTES + np.arange(max(1, self.width_bytes // BANK_BYTES))
        return np.where(addresses[..., None] == INACTIVE, INACTIVE, words)

    def ways_of(self, addresses: NDArray[np.int64]) -> NDArray[np.int64]:
        """[..., lane] byte addresses -> [..., phase] cycles: the most distinct words asked of one bank."""
        by_phase = self.words_of(addresses)[..., np.array(self.phases), :]
        words = np.sort(by_phase.reshape(-1, by_phase.shape[-2] * by_phase.shape[-1]), axis=1)
        is_new = np.diff(words, axis=1, prepend=INACTIVE) != 0  # lanes that want the same word share it
        phase_and_bank = np.arange(len(words))[:, None] * self.banks + words % self.banks
        load = np.bincount(phase_and_bank[is_new], minlength=len(words) * self.banks)
        ways: NDArray[np.int64] = np.maximum(load.reshape(*by_phase.shape[:-2], self.banks).max(axis=-1), 1)
        return ways


@cache
def bank_rule(gpu: Target, op: str, width_bytes: int) -> BankRule:
    """The banks and phases of a `width_bytes` read or write. Narrower than a word counts as a word."""
    banks = 64 if gpu.name == "gfx950" and op == "read" else 32
    phases: Phases
    if op == "read" and width_bytes == 16 and gpu.family in ("cdna", "rdna3"):
        pattern = _SCATTERED_SIXTEENS if banks == 64 else _SCATTERED_EIGHTS
        phases = tuple(
            tuple(half + first + lane for first in fours for lane in range(4))
            for half in range(0, gpu.wave_size, 32)
            for fours in pattern
        )
    else:  # as many neighbouring lanes as the banks can serve in a cycle
        run = banks * BANK_BYTES // max(width_bytes, BANK_BYTES)
        phases = tuple(tuple(range(first, first + run)) for first in range(0, gpu.wave_size, run))
    known = dict(zip((4, 8, 16), _CERTAINTY.get((gpu.name, op), ()), strict=False))
    return BankRule(gpu, op, width_bytes, banks, phases, known.get(width_bytes, "assumed"))


@dataclass(frozen=True)
class BankConflicts:
    """What one wave-wide LDS access costs."""

    rule: BankRule
    addresses: tuple[int | None, ...]
    ways_per_phase: tuple[int, ...]

    @property
    def phases(self) -> Phases:
        """The lanes that are served together. Only lanes of one phase can collide."""
        return self.rule.phases

    @property
    def ways(self) -> int:
        """The cycles of the slowest phase. 1 means no conflict."""
        return max(self.ways_per_phase)

    @property
    def total_cycles(self) -> int:
        return sum(self.ways_per_phase)

    @property
    def conflict_cycles(self) -> int:
        """The cycles lost, which is what AMD's SQ_LDS_BANK_CONFLICT counts."""
        return self.total_cycles - len(self.phases)

    @property
    def certainty(self) -> Certainty:
        """How sure the rule is. Nobody has published one for addresses that aren't aligned to their width."""
        aligned = all(address % self.rule.width_bytes == 0 for address in self.addresses if address)
        return self.rule.certainty if aligned else "assumed"


def bank_conflicts(
    addresses: Iterable[int | None], width_bytes: int = 16, op: str = "read", arch: str | Target = "gfx942"
) -> BankConflicts:
    """The cost of one wave's LDS access.

    `addresses` has a byte address for each lane, or None for an idle one. Lanes past its end are idle.
    """
    gpu = target(arch)
    width_bytes = whole_number("width_bytes", width_bytes)
    if width_bytes not in WIDTHS:
        raise BadValue(f"width_bytes must be 1, 2, 4, 8 or 16, not {width_bytes}.")
    rule = bank_rule(gpu, one_of("op", op, ("read", "write")), width_bytes)
    lanes = _one_per_lane(addresses, gpu)
    ways = rule.ways_of(np.array([INACTIVE if address is None else address for address in lanes]))
    return BankConflicts(rule, lanes, tuple(ways.tolist()))


def _one_per_lane(addresses: Iterable[int | None], gpu: Target) -> tuple[int | None, ...]:
    try:
        given = iter(addresses)
    except TypeError:
        raise BadType(f"addresses must be a list with a byte address per lane, not {addresses!r}.") from None
    lanes: list[int | None] = []
    for lane, address in enumerate(given):
        if lane == gpu.wave_size:
            raise BadValue(
                f"addresses has more entries than the {gpu.wave_size} lanes of a wave on {gpu.name}. "
                "Pass one wave at a time."
            )
        lanes.append(None if address is None else whole_number(f"addresses[{lane}]", address, 0, 2**32 - 1))
    return (*lanes, *[None] * (gpu.wave_size - len(lanes)))
