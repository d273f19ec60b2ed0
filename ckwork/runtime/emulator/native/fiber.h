// A fiber per lane. The lanes that are to run form a chain that ends at the scheduler; ck_wait parks the
// current lane and jumps straight to the next, so a wave-wide step costs one switch per lane.
#pragma once
#include "abi.h"

struct Lane {
    void* stack_pointer;  // the assembly below knows the offsets of the first four fields
    Lane* next;
    u8* pointer;          // what the lane brought to its site, and what it takes away
    u32 site;
    u32 call_depth;       // of calls that could not be inlined
    u16 index[3];         // threadIdx
    u16 thread;
};

constexpr u32 finished_site = ~0u;

extern "C" {
Lane* ck_lane;
void* ck_wait(u32 site, void* pointer);
}

#ifdef __APPLE__
#define SYMBOL(name) "_" #name
#define DEFINE_FUNCTION(name) ".text\n.globl _" #name "\n.private_extern _" #name "\n.p2align 4\n_" #name ":\n"
#define PAGE_OF(name) SYMBOL(name) "@PAGE"
#define OFFSET_OF(name) SYMBOL(name) "@PAGEOFF"
#else
#define SYMBOL(name) #name
#define DEFINE_FUNCTION(name) ".text\n.globl " #name "\n.hidden " #name "\n.p2align 4\n" #name ":\n"
#define PAGE_OF(name) #name
#define OFFSET_OF(name) ":lo12:" #name
#endif

// It leaves by an indirect jump, not a return: the next lane resumes at an earlier call than the one that this
// lane has just made, so the processor would mispredict every return.
#if defined(__x86_64__)
constexpr int saved_words = 8, resume_word = 6;
asm(DEFINE_FUNCTION(ck_wait)
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov " SYMBOL(ck_lane) "(%rip), %rax\n"
    "mov %rsp, (%rax); mov %rsi, 16(%rax); mov %edi, 24(%rax)\n"
    "mov 8(%rax), %rax\n"
    "mov %rax, " SYMBOL(ck_lane) "(%rip)\n"
    "mov (%rax), %rsp; mov 16(%rax), %rax\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "pop %rcx; jmp *%rcx\n");
#elif defined(__aarch64__)
constexpr int saved_words = 20, resume_word = 11;
asm(DEFINE_FUNCTION(ck_wait)
    "sub sp, sp, 160\n"
    "stp x19, x20, [sp]\n stp x21, x22, [sp, 16]\n stp x23, x24, [sp, 32]\n stp x25, x26, [sp, 48]\n"
    "stp x27, x28, [sp, 64]\n stp x29, x30, [sp, 80]\n"
    "stp d8, d9, [sp, 96]\n stp d10, d11, [sp, 112]\n stp d12, d13, [sp, 128]\n stp d14, d15, [sp, 144]\n"
    "adrp x2, " PAGE_OF(ck_lane) "\n ldr x3, [x2, " OFFSET_OF(ck_lane) "]\n"
    "mov x4, sp\n str x4, [x3]\n str x1, [x3, 16]\n str w0, [x3, 24]\n"
    "ldr x3, [x3, 8]\n str x3, [x2, " OFFSET_OF(ck_lane) "]\n"
    "ldr x4, [x3]\n mov sp, x4\n ldr x0, [x3, 16]\n"
    "ldp x19, x20, [sp]\n ldp x21, x22, [sp, 16]\n ldp x23, x24, [sp, 32]\n ldp x25, x26, [sp, 48]\n"
    "ldp x27, x28, [sp, 64]\n ldp x29, x30, [sp, 80]\n"
    "ldp d8, d9, [sp, 96]\n ldp d10, d11, [sp, 112]\n ldp d12, d13, [sp, 128]\n ldp d14, d15, [sp, 144]\n"
    "add sp, sp, 160\n br x30\n");
#else
#error "The emulator runs on x86-64 and aarch64."
#endif

// Each stack has a guard below it, and is at least the 128 KiB of scratch memory that a GPU thread may have.
constexpr u64 stack_guard = 64 << 10, stack_stride = 320 << 10, max_threads = 1024;
constexpr u64 stack_pool_size = stack_stride * max_threads;

inline void prepare_fiber(Lane& lane, u8* pool, void (*start)()) {
    // Stacks whose tops are a power of two apart would all fall into the same cache sets.
    u64 stagger = lane.thread * 1088 % (64 << 10);
    void** frame = (void**)(pool + (lane.thread + 1) * stack_stride - stagger) - saved_words;
    frame[resume_word] = (void*)start;
    lane.stack_pointer = frame;
}
