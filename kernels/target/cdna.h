// MFMA, the matrix instruction of AMD's Instinct GPUs: 64 lanes multiply Side x Depth by Depth x Side.
//
// The lanes form groups of Side. Within a group, lane l holds row l of A and column l of B, and each
// group holds other values of k. Results come in runs of four rows, which the groups take in turn.
#pragma once
#include "target/vector.h"

namespace ck {

template <class T, class Sum, int Side, int Depth> struct Mfma {
    using Input = T;
    static constexpr int m = Side, n = Side, wave_size = 64;
    static constexpr int k_groups = wave_size / Side, k_per_lane = Depth / k_groups;
    static constexpr int a_rows = 1, results = m * n / wave_size;

    static CK_DEVICE int k_group(int lane) { return lane / Side; }
    static CK_DEVICE int a_row(int lane, int) { return lane % Side; }
    static CK_DEVICE int b_column(int lane) { return lane % Side; }
    static CK_DEVICE int result_row(int lane, int i) { return (i / 4 * k_groups + lane / Side) * 4 + i % 4; }
    static CK_DEVICE int result_column(int lane, int) { return lane % Side; }

    using Operand = Vec<T, k_per_lane>;
    using Sums = Vec<Sum, results>;

    static CK_DEVICE Sums multiply(const Operand (&a)[a_rows], Operand b, Sums sums) {
        using Halves = Native<f16, k_per_lane>;
        using Shorts = Native<short, k_per_lane>;
        using Bfloats = Native<__bf16, k_per_lane>;

// One line per instruction: the input type, its shape, and the type that clang's builtin takes.
#define CK_MFMA(Type, side, depth, Argument, builtin)                                                   \
    if constexpr (is_same<T, Type> && Side == side && Depth == depth)                                   \
        return bit_cast<Sums>(__builtin_amdgcn_mfma_##builtin(bit_cast<Argument>(a[0]), bit_cast<Argument>(b), \
                                                              bit_cast<Native<Sum, results>>(sums), 0, 0, 0));
        CK_MFMA(f16, 32, 8, Halves, f32_32x32x8f16)
        CK_MFMA(f16, 16, 16, Halves, f32_16x16x16f16)
        CK_MFMA(f32, 32, 2, float, f32_32x32x2f32)
        CK_MFMA(f32, 16, 4, float, f32_16x16x4f32)
#ifndef __gfx908__
        CK_MFMA(bf16, 32, 8, Shorts, f32_32x32x8bf16_1k)
        CK_MFMA(bf16, 16, 16, Shorts, f32_16x16x16bf16_1k)
#endif
#if defined(__gfx908__) || defined(__gfx90a__)
        CK_MFMA(bf16, 32, 4, Shorts, f32_32x32x4bf16)
        CK_MFMA(bf16, 16, 8, Shorts, f32_16x16x8bf16)
        CK_MFMA(i8, 32, 8, int, i32_32x32x8i8)
        CK_MFMA(i8, 16, 16, int, i32_16x16x16i8)
#else
        CK_MFMA(i8, 32, 16, long, i32_32x32x16_i8)
        CK_MFMA(i8, 16, 32, long, i32_16x16x32_i8)
        CK_MFMA(f8, 32, 16, long, f32_32x32x16_fp8_fp8)
        CK_MFMA(f8, 16, 32, long, f32_16x16x32_fp8_fp8)
#endif
#ifdef __gfx950__
        CK_MFMA(f16, 32, 16, Halves, f32_32x32x16_f16)
        CK_MFMA(f16, 16, 32, Halves, f32_16x16x32_f16)
        CK_MFMA(bf16, 32, 16, Bfloats, f32_32x32x16_bf16)
        CK_MFMA(bf16, 16, 32, Bfloats, f32_16x16x32_bf16)
#endif
#undef CK_MFMA
    }
};

}  // namespace ck
