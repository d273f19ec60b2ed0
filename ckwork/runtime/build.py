"""`build`: a kernel compiled for an AMD target, with no GPU and no ROCm."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ckwork.config.config import Config
from ckwork.config.retarget import for_family
from ckwork.config.rules import require_legal
from ckwork.errors import BadType
from ckwork.hardware.occupancy import occupancy
from ckwork.hardware.targets import target
from ckwork.runtime.config_header import kernel_source
from ckwork.runtime.toolchain import compile_for_amd


@dataclass(frozen=True)
class Build:
    config: Config = field(repr=False)
    arch: str
    source: str = field(repr=False)
    assembly: str = field(repr=False)
    code_object: bytes = field(repr=False)
    vgprs: int
    scratch_bytes: int
    occupancy: int


def build(config: Config, arch: str | None = None) -> Build:
    """Compile `config` for `arch`. `source` is exactly the string that CuPy would get."""
    if not isinstance(config, Config):
        raise BadType(f"config must be a Config, not {config!r}. Try ck.Config.preset('stream_k').")
    gpu = target(arch or ("gfx1100" if config.instruction == "wmma" else "gfx942"))
    config = for_family(config, gpu)
    require_legal(config, gpu)
    source = kernel_source(config, gpu)
    assembly, code_object = compile_for_amd(source, gpu)

    def figure(name: str) -> int:
        found = re.search(rf"^; {name}: (\d+)", assembly, re.MULTILINE)
        return int(found[1]) if found else 0

    waves = occupancy(
        gpu,
        vgprs=figure("NumVgprs"),
        agprs=figure("NumAgprs"),
        sgprs=figure("TotalNumSgprs"),
        lds_bytes=figure("LDSByteSize"),
        block_size=config.block_size,
    )
    vgprs = figure("NumVgprs") + figure("NumAgprs")
    return Build(config, gpu.name, source, assembly, code_object, vgprs, figure("ScratchSize"), waves.waves_per_simd)
