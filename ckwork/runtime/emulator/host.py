"""The CPU that emulated kernels are compiled for."""

from __future__ import annotations

import importlib
import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from ckwork.errors import Unavailable


@dataclass(frozen=True)
class Host:
    triple: str
    options: tuple[str, ...] = ()


AARCH64_LINUX = Host("aarch64-unknown-linux-gnu", ("-mno-outline-atomics",))


@cache
def this_host() -> Host:
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    return host_for(sys.platform, platform.machine(), features)


def host_for(system: str, machine: str, features: Mapping[str, bool]) -> Host:
    """How to compile for a machine, given NumPy's names for its CPU's features."""
    if system not in ("linux", "darwin"):
        raise Unavailable(f"The emulator needs Linux or macOS, not {system}. On Windows, run ckwork under WSL.")
    if machine in ("aarch64", "arm64"):
        return AARCH64_LINUX if system == "linux" else Host("arm64-apple-macosx13.0.0")
    if machine != "x86_64":
        raise Unavailable(f"The emulator needs an x86-64 or aarch64 processor, not {machine}.")
    if missing := [name for name in ("AVX2", "F16C", "FMA3") if not features.get(name)]:
        raise Unavailable(
            f"The emulator needs a processor with {', '.join(missing)}, which most have had since 2013. "
            "In a virtual machine, pass the host's CPU type through."
        )
    level = "v4" if features.get("AVX512_SKX") else "v3"
    triple = "x86_64-unknown-linux-gnu" if system == "linux" else "x86_64-apple-macosx13.0.0"
    return Host(triple, (f"-march=x86-64-{level}", "-mprefer-vector-width=512"))
