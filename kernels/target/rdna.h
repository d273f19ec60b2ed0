// WMMA, the matrix instruction of AMD's Radeon GPUs: 32 lanes multiply 16 x 16 by 16 x 16.
//
// The two generations want different data in each lane, so code for one gives wrong numbers on the other:
//
//            inputs                                      results
//   gfx11    both half-waves hold all 16 values of k     even rows in one half-wave, odd rows in the other
//   gfx12    each half-wave holds 8 of them              rows 0-7 in one half-wave, rows 8-15 in the other
#pragma once
#include "target/vector.h"

namespace ck {

template <class T, class Sum, int Side = 16, int Depth = 16> struct Wmma {
    static_assert(Side == 16 && Depth == 16, "WMMA has one shape");
    using Input = T;
    static constexpr int m = 16, n = 16, wave_size = 32, a_rows = 1, results = 8;

#ifdef __GFX11__
    static constexpr int k_groups = 1;
    static CK_DEVICE int k_group(int) { return 0; }
    // CK's trick: deal A's rows out so that the hardware's even rows are our rows 0-7, as on gfx12.
    static CK_DEVICE int a_row(int lane, int) { return lane % 2 * 8 + lane % 16 / 2; }
#define CK_WMMA(types) __builtin_amdgcn_wmma_##types##_w32
#else
    static constexpr int k_groups = 2;
    static CK_DEVICE int k_group(int lane) { return lane / 16; }
    static CK_DEVICE int a_row(int lane, int) { return lane % 16; }
#define CK_WMMA(types) __builtin_amdgcn_wmma_##types##_w32_gfx12
#endif
    static constexpr int k_per_lane = Depth / k_groups;

    static CK_DEVICE int b_column(int lane) { return lane % 16; }
    static CK_DEVICE int result_row(int lane, int i) { return lane / 16 * 8 + i; }
    static CK_DEVICE int result_column(int lane, int) { return lane % 16; }

    using Operand = Vec<T, k_per_lane>;
    using Sums = Vec<Sum, results>;

    static CK_DEVICE Sums multiply(const Operand (&rows)[a_rows], Operand column, Sums sums) {
        using Argument = Choose<is_same<T, i8>, Native<int, k_per_lane / 4>,
                                Native<Choose<is_same<T, f16>, f16, short>, k_per_lane>>;
        const auto a = bit_cast<Argument>(rows[0]), b = bit_cast<Argument>(column);
        const auto c = bit_cast<Native<Sum, results>>(sums);

        if constexpr (is_same<T, i8>) {
            constexpr bool is_signed = true, saturates = false;
            return bit_cast<Sums>(CK_WMMA(i32_16x16x16_iu8)(is_signed, a, is_signed, b, c, saturates));
        } else if constexpr (is_same<T, bf16>) {
            return bit_cast<Sums>(CK_WMMA(f32_16x16x16_bf16)(a, b, c));
        } else if constexpr (is_same<Sum, f32>) {
            return bit_cast<Sums>(CK_WMMA(f32_16x16x16_f16)(a, b, c));
        } else {
#ifdef __GFX11__
            // Here each fp16 sum has the low half of a register to itself.
            Native<f16, 16> spread{};
            CK_UNROLL for (int i = 0; i < results; i++) spread[2 * i] = c[i];
            spread = CK_WMMA(f16_16x16x16_f16)(a, b, spread, false);
            CK_UNROLL for (int i = 0; i < results; i++) sums.set(i, spread[2 * i]);
            return sums;
#else
            return bit_cast<Sums>(CK_WMMA(f16_16x16x16_f16)(a, b, c));
#endif
        }
    }
#undef CK_WMMA
};

}  // namespace ck
