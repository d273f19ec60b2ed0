"""The rules of legality. They live here once: `explain` reports them, and `gemm` and `build` enforce them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ckwork.config.config import Config
from ckwork.config.rules import choices, fit, hopper, shapes
from ckwork.config.rules.finding import Finding, Refused, Violation
from ckwork.errors import Error
from ckwork.hardware.targets import Target

__all__ = ["Finding", "Refused", "broken_rules", "require_legal", "violations"]

Sizes = tuple[int, int, int]


def violations(
    config: Config, target: Target | None = None, sizes: Sizes | None = None, k_batch: int = 1
) -> Iterator[Violation]:
    """Every broken rule. Those about a GPU need `target`, and those about a problem need M, N and K."""
    yield from choices.violations(config)
    yield from (hopper if config.mainloop == "hopper" else shapes).violations(config)
    if target:
        yield from fit.on_target(config, target)
    if sizes:
        yield from fit.on_problem(config, *sizes, k_batch)


def broken_rules(
    config: Config, target: Target | None = None, sizes: Sizes | None = None, k_batch: int = 1
) -> list[Finding]:
    """Every broken rule, each with the nearest fix that has been tried and is known to work."""

    def rules_broken_by(candidate: Config) -> set[str]:
        return {violation.rule for violation in violations(candidate, target, sizes, k_batch)}

    found = violations(config, target, sizes, k_batch)
    return [Finding(v.rule, v.message, _working_fix(config, v, rules_broken_by)) for v in found]


def _working_fix(
    config: Config, violation: Violation, rules_broken_by: Callable[[Config], set[str]]
) -> dict[str, object] | None:
    """The first candidate that mends the rule and breaks no other; failing that, the first that mends it."""
    already_broken, fallback = rules_broken_by(config), None
    for fix in filter(None, violation.candidates):
        try:
            broken = rules_broken_by(config.replace(**fix))
        except Error:  # the candidate is outside what its field may hold
            continue
        if violation.rule not in broken:
            if broken <= already_broken:
                return fix
            fallback = fallback or fix
    return fallback


def require_legal(config: Config, target: Target, sizes: Sizes | None = None, k_batch: int = 1) -> None:
    if findings := broken_rules(config, target, sizes, k_batch):
        problem = " at {} x {} x {}".format(*sizes) if sizes else ""
        raise Refused(f"This {config.variant} kernel can't run on {target.name}{problem}", findings)
