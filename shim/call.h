/* One call of a hooked entry point, on its way through the library. */
#pragma once

#include "context.h"
#include "frame.h"
#include "gate.h"

struct call {
    struct frame *frame;
    void *function;
    struct thread *thread;
    enum row row;
    unsigned flags;
};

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
    return call->flags >> ARG_SHIFT & 15;
}

/* A stream as the call means it, spelled so that the library's own calls mean the same. */
static inline CUstream call_stream(const struct call *call, CUstream stream)
{
    return !stream && call->flags & PER_THREAD ? CU_STREAM_PER_THREAD : stream;
}

static inline CUresult call_invoke(void *function, const struct call *call)
{
    typedef uintptr_t w;
    const w *r = call->frame->registers;
    w s[FRAME_STACK_WORDS] = {0};
    unsigned words = call->flags >> WORDS_SHIFT & 15;
    for (unsigned i = FRAME_REGISTERS; i < words; i++)
        s[i - FRAME_REGISTERS] = call_argument(call, i);
#ifdef __x86_64__
    return ((CUresult(*)(w, w, w, w, w, w, w, w, w, w, w, w, w, w))function)(
        r[0], r[1], r[2], r[3], r[4], r[5], s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]);
#else
    return ((CUresult(*)(w, w, w, w, w, w, w, w, w, w, w, w, w, w, w, w))function)(
        r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], s[0], s[1], s[2], s[3], s[4], s[5], s[6],
        s[7]);
#endif
}

/* Makes the call, with the arguments that are now in the frame. */
static inline CUresult call_forward(const struct call *call)
{
    CUresult result = call_invoke(call->function, call);
    return result && call->thread ? context_note_result(result) : result;
}

/* For a call that has failed for lack of memory: empties the cache and makes it again. */
CUresult call_retry(const struct call *call, int ordinal);

/* call_forward, then call_retry if need be. */
CUresult on_plain(const struct call *call);
