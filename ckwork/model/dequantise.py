"""How fpa_intb turns one 8-bit weight into a scaled fp16. It follows mainloop/dequantise.h."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

EXPONENT_OF_1024 = 0x6400
BITS_OF_1152 = 0x6480


class Stages(NamedTuple):
    """The bits after each step. The first two are bytes, and the others fp16."""

    signed: int
    biased: int
    offset: int  # 1024 + the byte
    exact: int
    scaled: int


def value_of(bits: int) -> float:
    return float(np.uint16(bits).view(np.float16))


def stages(weight: int, scale: float) -> Stages:
    signed = weight & 0xFF
    biased = signed ^ 0x80
    offset = EXPONENT_OF_1024 | biased
    exact = np.float16(value_of(offset)) - np.float16(value_of(BITS_OF_1152))
    with np.errstate(over="ignore"):
        scaled = exact * np.float16(scale)
    return Stages(signed, biased, offset, int(exact.view(np.uint16)), int(scaled.view(np.uint16)))
