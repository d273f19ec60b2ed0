"""What a rule reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ckwork.errors import BadValue


@dataclass(frozen=True)
class Violation:
    """A broken rule, with changes that may mend it, nearest first."""

    rule: str
    message: str
    candidates: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class Finding:
    """Something wrong with a kernel ("error") or slow about it ("warning"). `fix` is for `Config.replace`."""

    rule: str
    message: str
    fix: dict[str, Any] | None = None
    severity: str = "error"

    def __str__(self) -> str:
        changes = ", ".join(f"{name}={value!r}" for name, value in (self.fix or {}).items())
        return f"[{self.rule}] {self.message}" + (f" Fix: replace({changes})." if changes else "")


class Refused(BadValue):
    """A Config that breaks the rules. `findings` has each of them."""

    def __init__(self, headline: str, findings: Sequence[Finding]) -> None:
        super().__init__(headline, findings)
        self.headline, self.findings = headline, list(findings)

    def __str__(self) -> str:
        return "\n".join([f"{self.headline}:", *(f"  - {finding}" for finding in self.findings)])
