// Turns 8-bit weights into scaled fp16 on their way into LDS, without a conversion instruction.
//
// Between 1024 and 2048 an fp16 counts in ones, so the bits 0x6400 | byte mean exactly 1024 + byte.
// CK stores weight + 128 in that byte, so subtracting 1152 leaves the weight, still exact.
#pragma once
#include "mainloop/block_copy.h"

namespace ck {

template <class Cfg> struct Dequantise {
    using Side = typename Cfg::B;
    using Copy = BlockCopy<Cfg, Side>;
    using Weight = typename Side::Type;
    static constexpr bool keeps_zero = false, keeps_bits = false;
    static constexpr int columns = Copy::Box::at(Rows);

    f16 scale[columns];  // a thread copies the same columns of B on every trip, so it reads their scales once

    CK_DEVICE Dequantise(const f16* scales, int n, Tile tile) : scale{} {
        CK_UNROLL for (int i = 0; i < columns; i++) {
            const int column = tile.column + Copy::row_of(i);
            if (!Copy::is_idle() && column < n) scale[i] = load<1>(scales + column)[0];
        }
    }

    CK_DEVICE f16 operator()(Weight weight, int column) const {
        const u8 biased = is_same<Weight, i8> ? weight ^ 0x80 : weight;  // flipping the sign bit adds 128
        const f16 exact = bit_cast<f16>(u16(0x6400 | biased)) - bit_cast<f16>(u16(0x6480));
        const f16 scaled = exact * scale[column];
        if constexpr (Side::has_op) return convert<f16>(Side::op(widen(scaled)));
        else return scaled;
    }
};

}  // namespace ck
