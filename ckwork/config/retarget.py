"""Carries a Config over to a GPU with another matrix instruction."""

from __future__ import annotations

from functools import lru_cache

from ckwork.config.config import Config
from ckwork.config.instruction import step_of
from ckwork.config.rules import require_legal
from ckwork.hardware.targets import Target, target


def is_native(config: Config, gpu: Target) -> bool:
    """Whether the config is laid out for this family of GPUs."""
    return gpu.sm == 90 if config.mainloop == "hopper" else config.instruction == gpu.instruction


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


def retarget(config: Config, arch: str | Target) -> Config:
    return _retarget(config, target(arch))


@lru_cache(maxsize=256)
def _retarget(config: Config, gpu: Target) -> Config:
    moved = for_family(config, gpu)
    if moved.mainloop == "portable" and not step_of(moved, gpu):
        moved = moved.replace(k_per_instruction=None)
    require_legal(moved, gpu)
    return moved
