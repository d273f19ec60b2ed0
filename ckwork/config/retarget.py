"""Carries a Config over to a GPU with another matrix instruction."""

from __future__ import annotations

from functools import lru_cache

from ckwork.config.config import Config
from ckwork.config.instruction import step_of
from ckwork.config.rules import Finding, Sizes, refuse, require_legal, violations, working_fix
from ckwork.hardware.targets import Target, target


def is_native(config: Config, gpu: Target) -> bool:
    """Whether the config is laid out for this family of GPUs."""
    return gpu.sm == 90 if config.mainloop == "hopper" else config.instruction == gpu.instruction


@lru_cache(maxsize=256)
def for_family(config: Config, gpu: Target) -> Config:
    """The config itself on its own family, else its nearest relative there. The rules are not checked."""
    if is_native(config, gpu):
        return config
    moved = config.replace(mainloop="portable", instruction=gpu.instruction, k_per_instruction=None)
    if gpu.instruction == "mfma":
        for side in (32, 16):
            shaped = moved.replace(m_per_instruction=side, n_per_instruction=side)
            if shaped.m_per_block % side == 0 and shaped.n_per_block % side == 0 and step_of(shaped, gpu):
                return shaped
    return moved


def errors_on(config: Config, gpu: Target, sizes: Sizes | None = None, k_batch: int = 1) -> list[Finding]:
    """The rules that the config breaks once it is moved to `gpu`. The fixes are for the config as it was given."""

    def rules_broken_by(candidate: Config) -> set[str]:
        return {violation.rule for violation in violations(for_family(candidate, gpu), gpu, sizes, k_batch)}

    moved = for_family(config, gpu)
    found = violations(moved, gpu, sizes, k_batch)
    return [Finding(v.rule, v.message, working_fix(config, moved, v, rules_broken_by)) for v in found]


def runnable(config: Config, gpu: Target, sizes: Sizes | None = None, k_batch: int = 1) -> Config:
    """The kernel that runs for `config` on `gpu`, or a refusal with the errors that `explain` gives."""
    refuse(config, gpu, sizes, errors_on(config, gpu, sizes, k_batch))
    return for_family(config, gpu)


def retarget(config: Config, arch: str | Target) -> Config:
    return _retarget(config, target(arch))


@lru_cache(maxsize=256)
def _retarget(config: Config, gpu: Target) -> Config:
    moved = for_family(config, gpu)
    if moved.mainloop == "portable" and not step_of(moved, gpu):
        moved = moved.replace(k_per_instruction=None)
    require_legal(moved, gpu)
    return moved
