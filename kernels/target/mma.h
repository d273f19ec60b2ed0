// mma.sync, NVIDIA's warp-wide matrix instruction: 32 lanes multiply 16 x Depth by Depth x 8.
//
// Four neighbouring lanes share two rows of A and a column of B, and each holds a quarter of the
// values of k. Which quarter doesn't matter while A and B agree, so lanes read plain 16-byte
// vectors from the same LDS layout as on AMD.
#pragma once
#include "target/vector.h"

namespace ck {

// No lane comes both before and after this one, but the compiler doesn't know that.
CK_DEVICE u32 hidden_zero() {
    u32 before, after;
    asm("mov.u32 %0, %%lanemask_lt; mov.u32 %1, %%lanemask_gt;" : "=r"(before), "=r"(after));
    return before & after;
}

template <class T, class Sum, int Rows, int Depth> struct Mma {
    static_assert(Rows == 16, "mma.sync has 16 rows");
    using Input = T;
    static constexpr int m = 16, n = 8, wave_size = 32, k_groups = 4, k_per_lane = Depth / k_groups;
    static constexpr int a_rows = 2, results = 4;

    static CK_DEVICE int k_group(int lane) { return lane % 4; }
    static CK_DEVICE int a_row(int lane, int i) { return lane / 4 + 8 * i; }
    static CK_DEVICE int b_column(int lane) { return lane / 4; }
    static CK_DEVICE int result_row(int lane, int i) { return lane / 4 + i / 2 * 8; }
    static CK_DEVICE int result_column(int lane, int i) { return lane % 4 * 2 + i % 2; }

    using Operand = Vec<T, k_per_lane>;
    using Sums = Vec<Sum, results>;

    static CK_DEVICE Sums multiply(const Operand (&a)[a_rows], Operand b, Sums sums) {
        constexpr int last = Operand::words - 1;
        // The instruction wants its two rows interleaved in adjacent registers. Given plain copies, the compiler
        // makes them again for every use. XOR with a zero that it can't see through makes it copy once.
        const auto copy = [](u32 word) { return word ^ hidden_zero(); };

// The shallow forms take one register per row, and the deep forms two.
#define CK_SHALLOW "{%4, %5}, {%8}"
#define CK_DEEP "{%4, %5, %6, %7}, {%8, %9}"
#define CK_MMA(Type, depth, types, operands)                                                                 \
    if constexpr (is_same<T, Type> && Depth == depth)                                                        \
        asm("mma.sync.aligned.m16n8k" #depth ".row.col." types " {%0, %1, %2, %3}, " operands ", {%0, %1, %2, %3};" \
            : "+r"(sums.packed[0]), "+r"(sums.packed[1]), "+r"(sums.packed[2]), "+r"(sums.packed[3])         \
            : "r"(copy(a[0].packed[0])), "r"(copy(a[1].packed[0])),                                          \
              "r"(copy(a[0].packed[last])), "r"(copy(a[1].packed[last])),                                    \
              "r"(b.packed[0]), "r"(b.packed[last]));
        CK_MMA(f16, 8, "f32.f16.f16.f32", CK_SHALLOW)
        CK_MMA(f16, 16, "f32.f16.f16.f32", CK_DEEP)
        CK_MMA(bf16, 16, "f32.bf16.bf16.f32", CK_DEEP)
        CK_MMA(i8, 16, "s32.s8.s8.s32", CK_SHALLOW)
        CK_MMA(i8, 32, "s32.s8.s8.s32", CK_DEEP)
#undef CK_MMA
#undef CK_DEEP
#undef CK_SHALLOW
        return sums;
    }
};

}  // namespace ck
