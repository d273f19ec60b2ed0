"""Rules of the Hopper main loop, which has no thread clusters and few tile shapes."""

from __future__ import annotations

from collections.abc import Iterator

from ckwork.config import geometry, search
from ckwork.config.config import Config
from ckwork.config.hopper import WEIGHTS_ROWS, decided_fields, ring_depths
from ckwork.config.rules.finding import Violation, among, fixed
from ckwork.config.rules.shapes import smaller_tiles


def violations(config: Config) -> Iterator[Violation]:
    yield from _choices(config)
    if config.variant == "fpa_intb":
        yield from among(config, "m_per_block", WEIGHTS_ROWS, "the Hopper loop for 8-bit weights")
    else:
        yield from _tile(config)


def _choices(config: Config) -> Iterator[Violation]:
    def unless(condition: bool, rule: str, needs: str) -> Iterator[Violation]:
        if not condition:
            yield Violation(rule, f"The Hopper main loop needs {needs}.", [{"mainloop": "portable"}])

    yield from unless(config.variant != "wmma", "hopper_variant", "a variant other than wmma")
    if config.variant == "fpa_intb":
        yield from unless(config.a_layout == "row", "hopper_inputs", "a row-major A for 8-bit weights")
    else:
        inputs = {config.a_dtype, config.b_dtype, config.a_lds_dtype, config.b_lds_dtype, config.compute_dtype}
        yield from unless(inputs in ({"f16"}, {"bf16"}), "hopper_inputs", "A and B both f16, or both bf16")
        is_storable = config.c_dtype in ("f16", "bf16") and config.c_layout == "row"
        yield from unless(is_storable, "hopper_output", "a row-major f16 or bf16 output")
    yield from unless(
        config.a_op == config.b_op == "PassThrough",
        "hopper_input_ops",
        "no op on A or B: they never pass through registers",
    )
    yield from among(config, "num_prefetch", ring_depths(config)[::-1], "the Hopper loop's ring of slabs")
    fields = decided_fields(config) | {"cshuffle_dtype": "f32"}
    yield from fixed("hopper_fields", config, fields, "TMA and wgmma decide Hopper's copies and layouts")


def _tile(config: Config) -> Iterator[Violation]:
    multipliers, _ = geometry.waves(config)
    if not (
        (config.m_per_instruction, config.n_per_instruction, config.n_repeat) == (64, config.n_per_block, 1)
        and config.n_per_block in (64, 128, 192, 256)
        and multipliers <= 2
        and config.m_per_block == multipliers * config.m_repeat * 64
        and config.block_size == geometry.threads_needed(config)
        and config.m_per_block <= 256
        and geometry.accumulators_per_lane(config) <= 192
    ):
        message = (
            f"A {config.m_per_block} x {config.n_per_block} tile on {config.block_size} threads doesn't suit the "
            "Hopper loop. One warpgroup loads, and one or two multiply: each takes m_repeat x 64 rows of the whole "
            "width, which is 64, 128, 192 or 256, and holds at most 192 sums per thread."
        )
        yield Violation("hopper_tile", message, [search.tiling(config, {}), *smaller_tiles(config)])
