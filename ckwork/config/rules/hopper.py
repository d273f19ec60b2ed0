"""Rules of the Hopper main loop, which has no thread clusters and few tile shapes."""

from __future__ import annotations

from collections.abc import Iterator

from ckwork.config import geometry
from ckwork.config.config import Config
from ckwork.config.hopper import WEIGHTS_ROWS, decided_fields, ring_depths
from ckwork.config.rules.finding import Violation, among, fixed
from ckwork.config.rules.shapes import smaller_tiles

_MOST_ACCUMULATORS = 192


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
    yield from among(config, "m_per_block", (128, 64, 256), "the Hopper loop")
    yield from among(config, "n_per_block", (128, 64, 192, 256), "the Hopper loop")
    if config.variant != "multiple_d":
        yield from among(config, "loop_scheduler", ("Default",), f"{config.variant} with the Hopper loop")
    if (accumulators := geometry.accumulators_per_lane(config)) > _MOST_ACCUMULATORS:
        message = f"Each thread would hold {accumulators} sums, but has room for only {_MOST_ACCUMULATORS}."
        yield Violation("accumulators", message, smaller_tiles(config))
