// When a kernel crashes the worker process, leave word of which thread touched which address.
#pragma once
#include "machine.h"

#ifdef __linux__
struct SignalInfo { int number, error, code; u64 address; };
struct SignalStack { void* base; int flags; u64 size; };
struct SignalAction { void (*handler)(int, SignalInfo*, void*); u64 mask[16]; int flags; void* restorer; };
extern "C" int sigaction(int number, const SignalAction* action, SignalAction* old);
extern "C" int sigaltstack(const SignalStack* stack, SignalStack* old);

// Returning repeats the fault, which then ends the process, because the handler has been reset.
static void note_crash(int number, SignalInfo* info, void*) {
    if (!launch || !block) return;
    bool overflowed_stack = info->address - u64(block->stacks) < stack_pool_size;
    stop({.problem = Problem::Crash, .detail = overflowed_stack ? 0 : u32(number), .party = party_of(*ck_lane),
          .offset = (long long)info->address});
}

EXPORT void ck_watch_for_crashes() {
    constexpr int with_info = 4, on_own_stack = 0x08000000, once = int(0x80000000);
    static u8 memory[64 << 10];
    SignalStack stack{memory, 0, sizeof memory};
    SignalAction action{note_crash, {}, with_info | on_own_stack | once, nullptr};
    sigaltstack(&stack, nullptr);
    constexpr int illegal_instruction = 4, bus_error = 7, arithmetic = 8, bad_address = 11;
    const int numbers[] = {illegal_instruction, bus_error, arithmetic, bad_address};
    for (int number : numbers) sigaction(number, &action, nullptr);
}
#else
EXPORT void ck_watch_for_crashes() {}
#endif
