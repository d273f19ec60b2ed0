"""Rules about whether a kernel fits a GPU, and whether it fits a problem."""

from __future__ import annotations

from collections.abc import Iterator

from ckwork.config import geometry
from ckwork.config.config import Config
from ckwork.config.instruction import step_of, steps_for, steps_of_shape
from ckwork.config.rules.finding import Violation
from ckwork.config.rules.shapes import narrower, nearest_multiples, smaller_tiles
from ckwork.config.search import Fields
from ckwork.hardware.targets import Target

MAX_BLOCKS = 2**31 - 1


def on_target(config: Config, target: Target) -> Iterator[Violation]:
    if config.mainloop == "hopper":
        if target.sm != 90:
            message = f"The Hopper main loop needs TMA and wgmma, which {target.name} lacks."
            yield Violation("hopper_target", message, [{"mainloop": "portable", "instruction": target.instruction}])
    elif config.instruction != target.instruction:
        message = f"This kernel is laid out for {config.instruction}, but {target.name} has {target.instruction}."
        yield Violation("instruction_family", message, [{"instruction": target.instruction, "k_per_instruction": None}])
    else:
        yield from _instruction(config, target)

    if config.lds_bytes > target.lds_per_block:
        message = (
            f"A block needs {config.lds_bytes:,} bytes of LDS, but {target.name} gives it {target.lds_per_block:,}."
        )
        fixes: list[Fields] = [
            {"m_repeat_per_shuffle": 1, "n_repeat_per_shuffle": 1},
            {"lds_swizzle": "xor", "a_lds_extra": 0, "b_lds_extra": 0},
            *({"num_prefetch": depth} for depth in range(config.num_prefetch - 1, 1, -1)),
            *({"k_per_block": config.k_per_block // divisor} for divisor in (2, 4, 8, 16)),
        ]
        yield Violation("lds_size", message, [*fixes, *smaller_tiles(config)])


def _instruction(config: Config, target: Target) -> Iterator[Violation]:
    available, shaped = steps_for(config, target), steps_of_shape(config, target)
    types = f"{config.compute_dtype} with {config.acc_dtype} sums"
    if not available:
        message = f"{target.name} has no matrix instruction for {types}."
        yield Violation("instruction_type", message, [{"acc_dtype": "f32"}, {"compute_dtype": "f32"}])
    elif not shaped:
        sides = (config.m_per_instruction, config.n_per_instruction, config.k_per_instruction)
        message = (
            f"{target.name} has no {' x '.join(str(side) for side in sides if side)} instruction for {types}. "
            f"It has {', '.join(f'{step.m} x {step.n} x {step.k} ({step.name})' for step in available)}."
        )
        nearest = sorted(available, key=lambda step: abs(step.m - config.m_per_instruction))
        fixes = [{"m_per_instruction": s.m, "n_per_instruction": s.n, "k_per_instruction": None} for s in nearest]
        yield Violation("instruction_shape", message, fixes)
    elif not step_of(config, target):
        step = shaped[0]
        message = f"k_per_block {config.k_per_block} is not a multiple of {step.k}, the depth of {step.name}."
        yield Violation("instruction_depth", message, nearest_multiples("k_per_block", config.k_per_block, step.k))


def on_problem(config: Config, m: int, n: int, k: int, k_batch: int) -> Iterator[Violation]:
    if k_batch > 1 and config.variant != "split_k":
        message = f"k_batch is {k_batch}, but only split_k cuts K into slices, and this kernel is {config.variant}."
        yield Violation("k_batch", message, [{"variant": "split_k"}])
        k_batch = 1
    sizes = {"M": m, "N": n, "K": k}
    k_step = f"k_batch {k_batch} x k_per_block" if k_batch > 1 else "k_per_block"
    for dimension, field, step in (
        ("M", "m_per_block", config.m_per_block),
        ("N", "n_per_block", config.n_per_block),
        ("K", k_step, k_batch * config.k_per_block),
    ):
        if sizes[dimension] % step and not geometry.pads(config, dimension):
            padded = "".join(letter for letter in "MNK" if letter == dimension or geometry.pads(config, letter))
            message = (
                f"{dimension} = {sizes[dimension]} is not a multiple of {field} = {step}: the remainder is "
                f"{sizes[dimension] % step}, and gemm_spec {config.gemm_spec} doesn't pad {dimension}."
            )
            yield Violation(f"{dimension.lower()}_padding", message, [{"gemm_spec": f"{padded}Padding"}])

    vectors = [
        (f"{side.name}_src_scalar_per_vector", side.name.upper(), "K" if side.k_contiguous else side.dimension)
        for side in geometry.operands(config)
    ]
    vectors.append(("c_scalar_per_vector", "C", "N" if config.c_layout == "row" else "M"))
    for field, matrix, dimension in vectors:
        width = getattr(config, field)
        if sizes[dimension] % width:
            message = (
                f"{matrix} is contiguous along {dimension} = {sizes[dimension]}, which is not a multiple of "
                f"{field} = {width}. Padding doesn't help: a vector is all inside the matrix or all outside."
            )
            loop = {} if config.mainloop == "portable" else {"mainloop": "portable"}  # TMA has no narrow vectors
            fixes = [loop | fix for fix in narrower(field, width)]
            yield Violation(f"{matrix.lower()}_vector_length", message, fixes)

    iterations = geometry.k_iterations(config, k, k_batch)
    if geometry.needs_even_iterations(config) and iterations % 2:
        message = (
            f"Pipeline {config.pipeline} with num_prefetch {config.num_prefetch} needs an even loop count, but "
            f"K = {k} in steps of {k_batch * config.k_per_block} makes {iterations}."
        )
        yield Violation("even_loop_count", message, [{"pipeline": "v1", "num_prefetch": 1}])
    if (blocks := geometry.tile_count(config, m, n) * k_batch) > MAX_BLOCKS:
        yield Violation("grid_size", f"The grid would have {blocks:,} blocks, but it can have only {MAX_BLOCKS:,}.")
