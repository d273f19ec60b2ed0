import random
import re
import subprocess
import sys

import pytest

from ckwork import Error
from ckwork.hardware.occupancy import occupancy
from ckwork.hardware.targets import AMD_TARGETS

NEEDS = {"vgprs": 32, "agprs": 0, "sgprs": 32, "lds_bytes": 0, "block_size": 256}

PROBE = """
extern "C" __attribute__((global, amdgpu_flat_work_group_size({threads}, {threads}))) void probe{index}() {{
    __attribute__((shared)) char lds[{lds}];
    asm volatile("" :: "v"(lds) : {registers}, "memory");
}}"""


def compiled_probes(gpu, folder):
    """Kernels that do nothing but claim resources: (threads, the compiler's figures) for each."""
    rng = random.Random(0)
    threads = [rng.choice([64, 128, 192, 256]) for _ in range(24)]
    source = ""
    for index, count in enumerate(threads):
        registers = [f'"v{rng.randrange(8, rng.choice([40, 256]))}"', f'"s{rng.randrange(8, 60)}"']
        if gpu.family == "cdna" and index % 2:
            registers.append(f'"a{rng.randrange(128)}"')
        lds = 2560 * rng.choice([1, 1, 2, 5, 9, 25])  # whole granules everywhere: this compiler doesn't round
        source += PROBE.format(index=index, threads=count, lds=lds, registers=", ".join(registers))
    (folder / "probes.hip").write_text(source)
    flags = f"-x hip --cuda-device-only -nogpuinc -nogpulib -nostdinc -O1 --offload-arch={gpu.name} -S"
    command = [sys.executable, "-m", "ziglang", "clang", *flags.split(), "probes.hip", "-o", "probes.s"]
    subprocess.run(command, cwd=folder, check=True)
    reports = (folder / "probes.s").read_text().split("; Kernel info:")[1:]
    figures = [{name: int(value) for name, value in re.findall(r"; (\w+): (\d+)", text)} for text in reports]
    return zip(threads, figures, strict=True)


@pytest.mark.parametrize("gpu", AMD_TARGETS.values(), ids=AMD_TARGETS)
def test_equals_the_compilers_figure(gpu, tmp_path):
    for threads, compiler in compiled_probes(gpu, tmp_path):
        found = occupancy(
            gpu,
            vgprs=compiler["NumVgprs"],
            agprs=compiler.get("NumAgprs", 0),
            sgprs=compiler["TotalNumSgprs"],
            lds_bytes=compiler["LDSByteSize"],
            block_size=threads,
        )
        assert found.waves_per_simd == compiler["Occupancy"], (threads, compiler)


@pytest.mark.parametrize(
    ("needs", "waves", "blocks", "limit"),
    [
        ({}, 8, 8, "wave_slots"),
        ({"vgprs": 128, "agprs": 128}, 2, 2, "vgprs"),
        ({"sgprs": 100}, 6, 6, "sgprs"),
        ({"lds_bytes": 16384}, 4, 4, "lds"),
        ({"lds_bytes": 16385}, 3, 3, "lds"),
        ({"lds_bytes": 21600}, 2, 2, "lds"),  # three would fit, but for the 512-byte granule
        ({"vgprs": 168, "block_size": 512}, 3, 1, "vgprs"),  # a second block would need a fourth wave
    ],
)
def test_names_what_limits_it(needs, waves, blocks, limit):
    found = occupancy("gfx942", **NEEDS | needs)
    assert (found.waves_per_simd, found.blocks_per_cu, found.limited_by) == (waves, blocks, limit)


@pytest.mark.parametrize("bad", [{"vgprs": 257}, {"lds_bytes": 65537}, {"block_size": 0}, {"sgprs": None}])
def test_bad_input_is_refused_by_name(bad):
    with pytest.raises(Error, match=next(iter(bad))):
        occupancy("gfx942", **NEEDS | bad)


def test_nvidia_is_left_to_its_driver():
    with pytest.raises(Error, match="driver"):
        occupancy("sm_90", **NEEDS)
