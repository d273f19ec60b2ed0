"""The types that follow from the types of A and B."""

from __future__ import annotations

from ckwork.hardware.dtypes import INTEGERS


def result_dtype(a: str, b: str) -> str:
    """int32 for integers, fp16 for fp8, and for a mix the narrowest float that holds both."""
    floats = {dtype for dtype in (a, b) if dtype not in INTEGERS}
    if not floats:
        return "i32"
    floats = floats - {"f8"} or {"f16"}  # either 16-bit float holds every fp8
    return floats.pop() if len(floats) == 1 else "f32"


def compute_dtype(a: str, b: str) -> str:
    return a if a == b else result_dtype(a, b)


def acc_dtype(compute: str) -> str:
    return "i32" if compute in INTEGERS else "f32"
