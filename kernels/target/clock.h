// When, and on which compute unit, a wave is running. Only traces use this.
#pragma once
#include "target/basics.h"

namespace ck {

#ifdef __AMDGCN__

// Ticks at a constant rate, and is the same on every CU.
CK_DEVICE u64 clock_ticks() {
#ifdef __GFX9__
    return __builtin_amdgcn_s_memrealtime();
#else
    constexpr int get_realtime = 0x83;
    return __builtin_amdgcn_s_sendmsg_rtnl(get_realtime);
#endif
}

template <int Id, int FirstBit, int Bits> CK_DEVICE u32 hardware_register() {
    return __builtin_amdgcn_s_getreg(Id | FirstBit << 6 | (Bits - 1) << 11);
}

// Differs from CU to CU, but the numbers have gaps.
CK_DEVICE int compute_unit() {
    constexpr int hw_id = 4, xcc_id = 20, hw_id1 = 23;
#if defined(__gfx942__) || defined(__gfx950__)
    return hardware_register<xcc_id, 0, 4>() << 8 | hardware_register<hw_id, 8, 8>();
#elif defined(__GFX9__)
    return hardware_register<hw_id, 8, 8>();  // the CU, its array and its engine
#else
    return hardware_register<hw_id1, 16, 5>() << 4 | hardware_register<hw_id1, 10, 4>();  // engine and array, then WGP
#endif
}

#else

CK_DEVICE u64 clock_ticks() {
    u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds)::"memory");
    return nanoseconds;
}

CK_DEVICE int compute_unit() {
    int id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

#endif

}  // namespace ck
