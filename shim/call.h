/* One call of a hooked entry point, on its way through the library. */
#pragma once

#include "driver.h"
#include "frame.h"
#include "gate.h"

struct call {
    struct frame *frame;
    void *function;
    struct thread *thread;
    enum row row;
    unsigned flags;
};

/* A cache hit and a free into the cache each run as one function. All that they seldom do is SLOW,
 * and stays out of it. */
#define FAST __attribute__((flatten))

/* Set while the thread is in a hook. A call that arrives then comes from a profiler's callback,
 * another preload or a signal handler, and goes straight to the driver. */
extern THREAD_LOCAL bool call_inside;

/* Set once the program may hold memory that the ledger never saw allocated. */
extern atomic_bool call_saw_imports;

/* Only a 64-bit argument fills its word: cast the narrower ones. */
UNSANITIZED static inline uintptr_t call_argument(const struct call *call, unsigned index)
{
    return index < FRAME_REGISTERS ? call->frame->registers[index]
                                   : call->frame->stack[index - FRAME_REGISTERS];
}

static inline void *call_pointer(const struct call *call, unsigned index)
{
    return (void *)call_argument(call, index);
}

/* The row's ARG. */
static inline unsigned call_index(const struct call *call)
{
    return call->flags >> ARG_SHIFT;
}

/* A stream as the call means it, spelled so that the library's own calls mean the same. */
static inline CUstream call_stream(const struct call *call, CUstream stream)
{
    return !stream && call->flags & PER_THREAD ? CU_STREAM_PER_THREAD : stream;
}

/* Makes the call, with the arguments that are now in the frame. */
CUresult call_forward(const struct call *call);

/* For a call that has failed for lack of memory: empties the cache and makes it again. */
CUresult call_retry(const struct call *call, int ordinal);

/* call_forward, then call_retry if need be. */
CUresult on_plain(const struct call *call);

void call_end_privacy(const struct call *call);
