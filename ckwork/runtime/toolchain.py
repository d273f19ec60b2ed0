"""The clang and lld of the ziglang wheel, which compile for every AMD target without ROCm or a GPU."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ckwork.errors import BadValue, CompileError, Unavailable
from ckwork.hardware.targets import Target
from ckwork.runtime.cache import Parts, cached

INCLUDE = Path(__file__).parent / "include"
SOURCE_NAME = "kernel.hip"  # what messages call a source that has no #line marks
PRELUDE_FOLDER = "<hip>/"  # what they call the headers that hipRTC has built in

# CuPy adds the first two on ROCm; the third is hipRTC's own default.
HIP_OPTIONS = ("-std=c++17", "-fcuda-flush-denormals-to-zero", "-O3")
_DEVICE_ONLY = ("-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-nostdinc", "-fuse-cuid=none")
_WITH_LINES = ("-gline-tables-only", "-fdebug-compilation-dir=.", "-fno-color-diagnostics")


@cache
def executable() -> Path:
    """The wheel's `zig`, which holds clang and lld."""
    spec = importlib.util.find_spec("ziglang")
    if spec is not None and spec.origin is not None:
        path = Path(spec.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")
        if path.exists():
            return path
    raise Unavailable(
        "Emulating a kernel, or compiling it without a GPU, needs the compiler in the ziglang package. "
        "Install it with: pip install 'ziglang==0.17.*'"
    )


@cache
def version() -> str:
    """The compiler's version, for cache keys and reports."""
    executable()
    return f"ziglang {importlib.metadata.version('ziglang')}"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for one compilation's files."""
    with tempfile.TemporaryDirectory(prefix="ckwork-") as name:
        yield Path(name)


def run(tool: str, *arguments: str, folder: Path) -> None:
    """Run `clang` or `ld.lld` in `folder`. A failure raises CompileError with the diagnostics."""
    try:
        done = subprocess.run(
            [executable(), tool, *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise Unavailable(
            f"The compiler {executable()} can't be started: {error.strerror}. "
            "Mend it with: pip install --force-reinstall 'ziglang==0.17.*'"
        ) from error
    if done.returncode:
        diagnostics = done.stderr.decode(errors="replace").strip()
        raise CompileError(diagnostics or f"{tool} stopped with status {done.returncode}.")


@cache
def header(name: str) -> str:
    """One of the preludes, marked so that messages and line tables name it."""
    return f'#line 1 "{PRELUDE_FOLDER}{name}"\n{(INCLUDE / name).read_text(encoding="utf-8")}'


def with_prelude(source: str) -> str:
    """`source` after what hipRTC has built in. The 16-bit types cost time to parse, so they come on demand."""
    names = ["hip_runtime.h", "hip_vector_types.h", "hip_atomics.h", "hip_wave.h", "hip_math.h"]
    if re.search(r"\b__(half|hip_bfloat16)|\b__\w+2(half|bfloat16)", source):
        names.append("hip_16_bit.h")
    return "".join(map(header, names)) + f'#line 1 "{SOURCE_NAME}"\n{source}\n'


def hip_options(target: Target) -> tuple[str, ...]:
    """What makes clang compile device code for `target` as hipRTC does under CuPy."""
    if not target.is_amd:
        raise BadValue(f"arch must be an AMD target, such as 'gfx942', not {target.name!r}.")
    return (*_DEVICE_ONLY, *_WITH_LINES, *HIP_OPTIONS, f"--offload-arch={target.name}")


def compile_for_amd(source: str, target: Target) -> tuple[str, bytes]:
    """The assembly, with line tables, and the linked code object of a self-contained HIP source."""
    text, options = with_prelude(source), hip_options(target)

    def build() -> Parts:
        with scratch_folder() as folder:
            (folder / SOURCE_NAME).write_text(text, encoding="utf-8")
            # This clang can't go from HIP to an object file in one step.
            run("clang", *options, "-S", SOURCE_NAME, "-o", "kernel.s", folder=folder)
            machine = ("-target", "amdgcn-amd-amdhsa", f"-mcpu={target.name}")
            run("clang", *machine, "-c", "kernel.s", "-o", "kernel.o", folder=folder)
            run("ld.lld", "-shared", "kernel.o", "-o", "kernel.hsaco", folder=folder)
            return {name: (folder / name).read_bytes() for name in ("kernel.s", "kernel.hsaco")}

    parts = cached(["amd", version(), *options, text], build)
    return parts["kernel.s"].decode(errors="replace"), parts["kernel.hsaco"]
