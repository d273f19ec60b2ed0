// A ring of slabs in LDS, which one thread fills and the other warps empty.
//
// Each slot has two barriers. "Full" ends a phase when TMA's bytes have landed, and "empty" when
// every multiplying warp is done with the slot. Both sides go round in the same order, so a phase is a lap.
#pragma once
#include "target/hopper.h"

namespace ck::hopper {

template <int Slots, int SlotBytes> struct Ring {
    u32 slabs, barriers;
    int slot = 0, lap = 0;

    CK_DEVICE u32 slab() const { return slabs + slot * SlotBytes; }
    CK_DEVICE Barrier full() const { return {barriers + 16 * slot}; }
    CK_DEVICE Barrier empty() const { return {barriers + 16 * slot + 8}; }

    CK_DEVICE void initialise(int readers) const {
        for (Ring each = *this; each.lap == 0; each.advance()) {
            each.full().initialise(1);
            each.empty().initialise(readers);
        }
        show_lds_to_tma();
    }

    CK_DEVICE void wait_until_full() const { full().wait_for_phase(lap); }
    CK_DEVICE void wait_until_empty() const { empty().wait_for_phase(lap ^ 1); }  // passes at once on the first lap

    CK_DEVICE void advance() {
        if (++slot < Slots) return;
        slot = 0;
        lap ^= 1;
    }
};

}  // namespace ck::hopper
