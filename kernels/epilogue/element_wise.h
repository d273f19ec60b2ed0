// The functions that an element-wise op is written with. AddFastGelu, for one, is fast_gelu(c + d0).
//
// Values arrive as float, or as int if their type is an integer, and the result is rounded once, at
// the store. Comparisons are written so that a NaN comes out as a NaN.
#pragma once
#include "target/target.h"

namespace ck::ops {

template <class X, class Y> CK_DEVICE auto min(X x, Y y) { return y < x || y != y ? y : x; }
template <class X, class Y> CK_DEVICE auto max(X x, Y y) { return y > x || y != y ? y : x; }
template <class X, class Low, class High> CK_DEVICE auto clamp(X x, Low low, High high) {
    return min(max(x, low), high);
}
template <class X> CK_DEVICE auto abs(X x) { return x < 0 ? -x : x; }
template <class X> CK_DEVICE auto square(X x) { return x * x; }
template <class X> CK_DEVICE auto relu(X x) { return x < 0 ? 0 : x; }

CK_DEVICE float floor(float x) { return round_down(x); }
CK_DEVICE float ceil(float x) { return -round_down(-x); }
CK_DEVICE float sqrt(float x) { return square_root(x); }

// The hardware works in base 2.
constexpr float log2_e = 1.44269504f;
CK_DEVICE float exp2(float x) { return fast_exp2(x); }
CK_DEVICE float exp(float x) { return fast_exp2(x * log2_e); }
CK_DEVICE float log2(float x) { return base_2_log(x); }
CK_DEVICE float log(float x) { return base_2_log(x) * 0.693147181f; }

CK_DEVICE float sigmoid(float x) { return fast_reciprocal(1 + exp(-x)); }
CK_DEVICE float silu(float x) { return x * sigmoid(x); }

// Near zero the subtraction would cancel most digits, so the series takes over.
CK_DEVICE float tanh(float x) {
    return abs(x) < 0.1f ? x * (1 - x * x * (1.0f / 3 - x * x * (2.0f / 15))) : 2 * sigmoid(2 * x) - 1;
}

// The tanh approximation of GELU with CK's constants: x * sigmoid(2x * (0.035677 x^2 + 0.797885)).
CK_DEVICE float fast_gelu(float x) {
    constexpr float cubic = -2 * log2_e * 0.035677f, linear = -2 * log2_e * 0.797885f;
    return x * fast_reciprocal(1 + exp2(x * (cubic * x * x + linear)));
}

}  // namespace ck::ops
