/* One call of a hooked entry point, on its way through the library. */
#pragma once

#include "base/frame.h"
#include "cache/stream_capture.h"
#include "cache/thread.h"

struct call;

/* A handler makes the call itself. */
typedef CUresult call_handler(const struct call *call);

enum series {
    SERIES_TEXTURES = 1,
    SERIES_SURFACES,
    SERIES_GL_BUFFERS,
    SERIES_ENDPOINTS,
};

/* A row of driver/hooks.def. */
struct hook {
    unsigned flags;        /* enum row_flags */
    call_handler *handler; /* NULL if the call is only forwarded */
    uint8_t kind;          /* enum capture_kind, of what it makes or releases */
    uint8_t words;         /* that its arguments fill, if over 6: no more stack may be read */
    uint8_t arg;           /* the argument that the handler reads, where its rows differ in that */
    uint8_t stream;        /* which argument is the stream that gets its work, from 1 */
    uint8_t shape;         /* how a copy or a memset names its memory: see transfer.h */
    union {
        uint8_t unit;   /* the size of a memset's elements */
        uint8_t series; /* enum series, for handles that are small numbers */
    };
    uint8_t cause;   /* enum capture_cause, if the driver takes memory during it */
    bool per_thread; /* stream 0 is the per-thread stream */
};

/* An IPC handle or an EGL frame by value: 8 words on the stack, or a pointer. */
#ifdef __x86_64__
#define WORDS_WITH_64_BYTES (6 + 8)
#else
#define WORDS_WITH_64_BYTES 0
#endif

struct call {
    struct frame *frame;
    void *function; /* where it goes on to */
    struct thread *thread;
    const struct hook *hook;
    enum row row;
};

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

/* The stream that gets the call's work, never spelled as 0. If the row names none, that is the
 * default stream for a copy or a call that STALLS, and otherwise NULL. */
static inline CUstream call_stream_used(const struct call *call)
{
    const struct hook *hook = call->hook;
    void *named = hook->stream ? call_pointer(call, hook->stream - 1U) : NULL;
    if (named && hook->flags & CONFIGURED)
        named = ((const CUlaunchConfig *)named)->hStream;
    if (named || !(hook->stream || hook->shape || hook->flags & STALLS))
        return named;
    return hook->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* Whether a stream capture has put the call into a graph, so that it has not run. */
static inline bool call_only_builds_graph(const struct call *call)
{
    return stream_captures_open() && call->hook->stream &&
           stream_is_capturing(call_stream_used(call), false);
}

/* Always inlined: a shared copy counts as cold, and GCC then takes its callers for cold too. */
__attribute__((always_inline)) static inline CUresult call_invoke(void *function,
                                                                  const struct call *call)
{
    typedef uintptr_t w;
    const w *r = call->frame->registers;
    w s[FRAME_STACK_WORDS] = {0};
    for (unsigned i = FRAME_REGISTERS; i < call->hook->words; i++)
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

CUresult call_invoke_changing(const struct call *call);

/* Makes the call, with the arguments that are now in the frame. */
static inline CUresult call_forward(const struct call *call)
{
    bool changes = call->hook->flags & (ALLOCATES | FREES) && call->thread;
    CUresult result = changes ? call_invoke_changing(call) : call_invoke(call->function, call);
    return result && call->thread ? context_note_result(result) : result;
}

/* For a call that has failed for lack of memory: empties the cache and makes it again. */
CUresult call_retry(const struct call *call, int ordinal);

/* call_forward, then call_retry if need be. */
CUresult call_forward_retrying(const struct call *call);

/* The same. `taken` is the device memory that the driver took meanwhile, or 0 if not `measured`. */
CUresult call_forward_measured(const struct call *call, bool measured, size_t *taken);

/* Makes the call as its row says. */
__attribute__((always_inline)) static inline CUresult call_handle(const struct call *call,
                                                                  const struct hook *hook)
{
    return hook->handler ? hook->handler(call) : call_forward_retrying(call);
}

/* Whether a free counts as made. The driver may have refused it, but the program did its part. */
bool call_did_free(CUresult result);
