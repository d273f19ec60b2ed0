"""Put what the runtime found into words."""

from __future__ import annotations

import math
import signal
from dataclasses import dataclass

from ckwork.runtime.emulator import abi
from ckwork.runtime.emulator.abi import Problem
from ckwork.runtime.emulator.compiler import Program
from ckwork.runtime.emulator.core import Dim3, Outcome, Request


def coordinates(number: int, size: Dim3) -> Dim3:
    return number % size[0], number // size[0] % size[1], number // (size[0] * size[1])


@dataclass
class Narrator:
    """Knows the names of one launch's threads, lines and arrays."""

    program: Program
    request: Request
    outcome: Outcome

    def who(self, party: abi.Party) -> str:
        return f"thread {_index(party.thread, self.request.block)} of block {_index(party.block, self.request.grid)}"

    def fault(self) -> str:
        return f"{self.program.name} failed in the emulator: {self.describe(self.outcome.fault)}"

    def describe(self, finding: abi.Finding) -> str:
        who = self.who(finding.party)
        match finding.problem:
            case Problem.CRASH if finding.detail == signal.SIGFPE:
                return f"{who} divided an integer by zero."
            case Problem.CRASH if finding.detail == 0:
                return f"{who} overflowed its stack."
            case Problem.CRASH:
                return f"{who} crashed at address {finding.offset:#x}, out of bounds."
            case Problem.BARRIER_DIVERGENCE:
                return f"only {finding.detail} of {math.prod(self.request.block)} threads reach a barrier."
        return f"{Problem(finding.problem).name.lower()} in {who}."


def _index(number: int, size: Dim3) -> str:
    dimensions = 3 if size[2] > 1 else 2 if size[1] > 1 else 1
    return str(coordinates(number, size)[:dimensions]) if dimensions > 1 else str(number)
