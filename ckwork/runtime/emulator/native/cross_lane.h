// Instructions that move values between the active lanes of a wave. A lane's packet holds its operands, 32 bytes
// apart, and gets the result in place of the first.
#pragma once
#include "machine.h"

// ds_swizzle: within each four lanes by a table, or within each 32 by AND, OR and XOR masks.
inline u32 swizzled(u32 lane, u32 pattern) {
    if (pattern & 0x8000) return (lane & ~3) | (pattern >> 2 * (lane & 3) & 3);
    return (lane & 32) | (((lane & pattern & 31) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31));
}

inline void exchange(Kind kind, const Wave& wave, u64 active) {
    u64 first[64] = {}, second[64] = {}, result[64] = {}, votes = 0;  // an inactive lane supplies zero
    const u32 last = launch->wave_size - 1;
    FOR_EACH_LANE(lane, active) {
        first[lane] = read_as<u64>(wave.lanes[lane].pointer);
        second[lane] = read_as<u64>(wave.lanes[lane].pointer + 32);
        votes |= (first[lane] & 1) << lane;
    }
    FOR_EACH_LANE(lane, active) {
        switch (kind) {
            case Kind::FirstLane: result[lane] = first[__builtin_ctzll(active)]; break;
            case Kind::ReadLane: result[lane] = first[second[lane] & last]; break;
            case Kind::Ballot: result[lane] = votes; break;
            case Kind::Gather: result[lane] = second[first[lane] / 4 & last]; break;
            case Kind::Scatter: result[first[lane] / 4 & last] = second[lane]; break;
            default: result[lane] = first[swizzled(lane, second[lane])]; break;
        }
    }
    FOR_EACH_LANE(lane, active) write_as(wave.lanes[lane].pointer, result[lane]);
}
