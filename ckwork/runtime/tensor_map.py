"""TMA's descriptors, which only NVIDIA's driver can encode. CuPy has no call for it."""

from __future__ import annotations

import ctypes
from functools import cache, lru_cache
from typing import Any

from ckwork.errors import Unavailable

MAP_BYTES, MAP_ALIGNMENT = 128, 64
_BOX_WIDTH = 64  # elements: one 128-byte row of the swizzle
# From the driver API's enums. TMA only moves bits, so both 16-bit floats go as integers.
_UINT16, _NO_INTERLEAVE, _SWIZZLE_128_BYTES, _L2_PROMOTION_256_BYTES, _FILL_WITH_ZEROS = 1, 0, 3, 3, 0


@cache
def _encoder() -> Any:
    return ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled


@lru_cache(maxsize=1024)
def tensor_map(pointer: int, outer: int, inner: int, stride: int, box_height: int) -> bytes:
    """Describes `outer` rows of `inner` 16-bit elements, `stride` elements apart."""
    space = ctypes.create_string_buffer(MAP_BYTES + MAP_ALIGNMENT)
    aligned = -(-ctypes.addressof(space) // MAP_ALIGNMENT) * MAP_ALIGNMENT
    status = _encoder()(
        ctypes.c_void_p(aligned),
        _UINT16,
        2,
        ctypes.c_void_p(pointer),
        (ctypes.c_uint64 * 2)(inner, outer),
        (ctypes.c_uint64 * 1)(2 * stride),
        (ctypes.c_uint32 * 2)(_BOX_WIDTH, box_height),
        (ctypes.c_uint32 * 2)(1, 1),
        _NO_INTERLEAVE,
        _SWIZZLE_128_BYTES,
        _L2_PROMOTION_256_BYTES,
        _FILL_WITH_ZEROS,
    )
    if status:
        raise Unavailable(
            f"The driver refused (error {status}) to describe a {outer} x {inner} matrix to TMA. "
            "Pass mainloop='portable'."
        )
    return ctypes.string_at(aligned, MAP_BYTES)
