/* A raw stack. */
#pragma once

#include "base/frame.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    TRACE_OWN_FRAMES = 24, /* more than the library ever has below an entry frame */
    TRACE_MAX_SLOT = 1 << 30,
};

struct trace_step {
    uintptr_t address; /* a return address */
    /* Where on the stack, in bytes from the entry frame, it was found, and where the frame or stack
     * pointer that led there was saved (0 if none did). Valid in a repeatable trace. */
    uint32_t slot, guard;
};

struct trace {
    unsigned long long unloads; /* the loader's count: while it stays, addresses keep their code */
    unsigned depth;
    bool truncated;
    bool quick;      /* it needed no full unwinder */
    bool repeatable; /* the same slots will tell this stack again */
    struct trace_step steps[];
};

/* The slot at `address`, or 0 if there can be none. */
static inline uint32_t trace_slot(const struct frame *frame, uintptr_t address)
{
    uintptr_t slot = address - (uintptr_t)frame;
    return slot < TRACE_MAX_SLOT && slot % sizeof address == 0 ? (uint32_t)slot : 0;
}

/* Whether a walk out of our own frames has reached the caller of `frame`. A launch's frame is a
 * copy, which lies some way below its caller. */
static inline bool trace_starts_at(const struct frame *frame, uintptr_t sp, uintptr_t address)
{
    return sp == (uintptr_t)frame->stack ||
           (sp > (uintptr_t)frame->stack && address == frame->return_address);
}

/* AArch64 may sign a return address in its upper bits. */
static inline uintptr_t trace_without_signature(uintptr_t address)
{
#ifdef __aarch64__
    __asm__("mov x30, %0; hint 7 /* xpaclri */; mov %0, x30" : "+r"(address) : : "x30");
#endif
    return address;
}
