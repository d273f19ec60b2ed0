"""How a block's sums reach C.

The matrix instruction leaves each lane with pieces of columns, which would make narrow, scattered stores.
The C-shuffle passes the tile through LDS, a patch at a time, so that each thread gets pieces of rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ckwork.config import geometry
from ckwork.config.config import Config
from ckwork.hardware.dtypes import size_of
from ckwork.hardware.targets import Target
from ckwork.model import block_gemm
from ckwork.model.arrays import Indices
from ckwork.model.block_copy import counted_through, snaked_through
from ckwork.model.lds import Accesses


@dataclass(frozen=True, eq=False)
class Epilogue:
    """The passes of a C-shuffle. A direct store is one pass over the whole tile, with no `storing_thread`."""

    tile: tuple[int, int]
    patch: tuple[int, int]
    passes: list[tuple[int, int]]  # the first row and column of each patch, in order
    writing_thread: Indices  # [row, column] of the patch: whose accumulator it is
    storing_thread: Indices | None  # [row, column] of the patch: who stores it to C
    stores_per_pass: int  # for each thread that stores
    store_bytes: int
    lds_bytes: int
    block_size: int
    wave_size: int


def epilogue(config: Config, gpu: Target) -> Epilogue:
    tile = config.m_per_block, config.n_per_block
    is_direct = config.epilogue == "direct"
    patch = tile if is_direct else geometry.shuffle_patch(config)
    order = snaked_through([tile[0] // patch[0], tile[1] // patch[1]], (0, 1))
    held, stored = _accumulators(config, gpu, patch), stored_elements(config, gpu)
    return Epilogue(
        tile=tile,
        patch=patch,
        passes=[(row, column) for row, column in (order * patch).tolist()],
        writing_thread=_owners(patch, held),
        storing_thread=None if is_direct else _owners(patch, stored),
        stores_per_pass=stored.shape[1] // config.c_scalar_per_vector,
        store_bytes=config.c_scalar_per_vector * size_of(config.c_dtype),
        lds_bytes=geometry.shuffle_bytes(config),
        block_size=config.block_size,
        wave_size=gpu.wave_size,
    )


def stored_elements(config: Config, gpu: Target) -> Indices:
    """[thread, element, (row, column)]: what each thread stores in the first pass, in order."""
    if config.epilogue == "direct":
        return _accumulators(config, gpu, (config.m_per_block, config.n_per_block))
    return _boxes(config)


def writes(config: Config, gpu: Target) -> Accesses:
    """One pass's writes to LDS: an accumulator at a time."""
    elements = _accumulators(config, gpu, geometry.shuffle_patch(config))
    return Accesses.of_threads(config, gpu, "write", addresses(config, elements), size_of(config.cshuffle_dtype))


def reads(config: Config, gpu: Target) -> Accesses:
    """One pass's reads from LDS: a vector at a time."""
    starts = _boxes(config)[:, :: config.c_scalar_per_vector]
    size = config.c_scalar_per_vector * size_of(config.cshuffle_dtype)
    return Accesses.of_threads(config, gpu, "read", addresses(config, starts), size)


def _contiguous_last(config: Config) -> tuple[int, int]:
    return (0, 1) if config.c_layout == "row" else (1, 0)


def addresses(config: Config, elements: Indices) -> Indices:
    """The byte in LDS of each [..., (row, column)]. The patch is unpadded, and laid out as C is."""
    slow, fast = _contiguous_last(config)
    line = geometry.shuffle_patch(config)[fast]
    return (elements[..., slow] * line + elements[..., fast]) * size_of(config.cshuffle_dtype)


def _accumulators(config: Config, gpu: Target, patch: tuple[int, int]) -> Indices:
    """[thread, accumulator, (row, column)] for the sub-tiles that lie in the first patch."""
    tops, lefts = (block_gemm.sub_tile_starts(config, gpu, axis) for axis in (0, 1))
    tops, lefts = tops[:, tops[0] < patch[0]], lefts[:, lefts[0] < patch[1]]
    row, column = (place[:, None, None, :] for place in block_gemm.accumulator_places(config, gpu))
    elements = np.broadcast_arrays(tops[:, :, None, None] + row, lefts[:, None, :, None] + column)
    return np.stack(elements, axis=-1).reshape(config.block_size, -1, 2)


def _boxes(config: Config) -> Indices:
    """[thread, element, (row, column)]: the cluster cuts the patch into a box for each thread."""
    box, order = geometry.shuffle_box(config), _contiguous_last(config)
    corners = counted_through(config.c_cluster_lengths[1::2], order) * box
    return corners[:, None] + counted_through(box, order)


def _owners(patch: tuple[int, int], elements: Indices) -> Indices:
    owners = np.full(patch, -1)
    owners[elements[..., 0], elements[..., 1]] = np.arange(len(elements))[:, None]
    return owners
