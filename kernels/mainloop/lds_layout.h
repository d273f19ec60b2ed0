// A slab of A or B in LDS, as [K0][rows][K1]. "Rows" are those of A, or the columns of B.
//
// K1 consecutive values of k sit together, so a lane fetches them in one read, and neighbouring
// lanes read neighbouring rows, which lie in different banks. Writes are the hard part: neighbouring
// threads write the same row of different chunks, which are a multiple of the banks apart. Either
// cure moves the chunks against each other: lds_extra rows of padding, or an XOR, which costs no memory.
#pragma once
#include "target/target.h"

namespace ck {

template <class Side> struct LdsSlab {
    using Type = typename Side::LdsType;
    Type* start;

    explicit CK_DEVICE LdsSlab(u8* lds) : start(reinterpret_cast<Type*>(lds + Side::lds_start)) {}

    CK_DEVICE Type* at(u32 row, u32 k) const {
        const u32 chunk = k / Side::k1;
        return start + (chunk * (Side::rows + Side::lds_extra) + swizzled(row, chunk)) * Side::k1 + k % Side::k1;
    }

  private:
    // Shuffles each run of xor_rows rows, differently in each chunk and each run. With no swizzle a run is one row.
    static CK_DEVICE u32 swizzled(u32 row, u32 chunk) {
        constexpr u32 run = Side::xor_rows, spread = larger(1, run / Side::k0);
        // Threads that write together are `apart` rows apart, so the chunk's number steps over those bits of the row.
        constexpr u32 box_rows = Side::rows / Side::ClusterLengths::at(1);
        constexpr u32 apart = box_rows % run ? box_rows & -box_rows : 1;
        return row ^ ((chunk % apart + chunk / apart * apart * spread) ^ row / run) % run;
    }
};

}  // namespace ck
