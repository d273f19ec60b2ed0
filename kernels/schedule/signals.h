// How blocks tell each other that their partial sums are ready. Every thread of a block makes these calls.
//
// A GPU promises neither the order in which blocks start nor that they all fit at once. So a block
// may only wait for blocks that are known to have started already.
#pragma once
#include "target/target.h"

namespace ck {

// This block's place in the order of arrival at `counter`. It goes round through the first word of LDS.
CK_DEVICE int take_ticket(int* counter, u8* lds) {
    int* const mailbox = reinterpret_cast<int*>(lds);
    if (threadIdx.x == 0) store(mailbox, single(count_up(counter)));
    __syncthreads();
    const int ticket = uniform(load<1>(mailbox)[0]);
    __syncthreads();  // all have read it before LDS is used again
    return ticket;
}

// Every wave has stores of its own to flush, and only then may one thread speak for the block.
CK_DEVICE void publish_stores() {
    release_to_other_blocks();
    __syncthreads();
    if (threadIdx.x == 0) release_to_other_blocks();
}

CK_DEVICE void arrive(int* counter) {
    publish_stores();
    if (threadIdx.x == 0) count_up(counter);
}

// Afterwards, what the `expected` blocks stored before they arrived can be read.
CK_DEVICE void wait_for_arrivals(int* counter, int expected) {
    if (threadIdx.x == 0) {
        while (peek(counter) < expected) pause();
        acquire_from_other_blocks();
    }
    __syncthreads();
    acquire_from_other_blocks();
}

// True in one of the `expected` blocks, which can then read what all of them stored. Nobody waits.
CK_DEVICE bool arrives_last(int* counter, int expected, u8* lds) {
    publish_stores();
    if (take_ticket(counter, lds) != expected - 1) return false;
    wait_for_arrivals(counter, expected);  // they are all there: this only acquires
    return true;
}

}  // namespace ck
