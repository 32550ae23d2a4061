#include "call.h"

#include "capture.h"
#include "entry.h"
#include "evict.h"
#include "handlers.h"
#include "hunt/hunt.h"
#include "lookup.h"
#include "order.h"
#include "readable.h"
#include "session.h"
#include "stopwatch.h"
#include "timing.h"
#include "transfer.h"

#include <string.h>

THREAD_LOCAL bool call_inside;
atomic_bool call_saw_imports;

static const struct hook {
    CUresult (*handler)(const struct call *call);
    unsigned flags;
} hooks[HOOKED_ROWS] = {
#define ROW(identifier, name, handler, flags) [identifier] = {(handler), (flags)},
#include "hooks.def"
#undef ROW
};

SLOW CUresult call_retry(const struct call *call, int ordinal)
{
    if (order.exiting && !order_exits_here)
        return CUDA_ERROR_OUT_OF_MEMORY;

    order.closures++;
    if (order_exits_here)
        order.exiting = false; /* this thread has just seen the driver alive */
    hunt_give_way();
    evict_all(ordinal, call->flags & PINS);
    if (order_exits_here)
        order_begin_exiting();
    CUresult result = call_forward(call);
    order.closures--;
    return result;
}

CUresult on_plain(const struct call *call)
{
    CUresult result = call_forward(call);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? call_retry(call, ANY_DEVICE) : result;
}

SLOW static void prepare(const struct call *call)
{
    const char *name = driver_names[call->row];
    if (call->flags & STOPS_POOL)
        order_stop_pool("the program called %.*s", (int)strcspn(name, "_"), name);
    if (call->flags & IMPORTS)
        call_saw_imports = true;
}

__attribute__((always_inline)) static inline CUresult handle(const struct call *call, enum row row,
                                                             bool hunts)
{
    const struct hook *hook = &hooks[row];
    bool errand = hunts || hook->handler != on_plain;
    call_inside = true;
    if (row == ROW_cuMemAlloc_v2 || row == ROW_cuMemFree_v2)
        stopwatch_consider();
    else if (hook->flags & (ALLOCATES | FREES))
        stopwatch_start();
    if (hook->flags & (STOPS_POOL | IMPORTS))
        prepare(call);
    if (hook->flags & SUBMITS)
        gate_enter(call->thread);
    if (errand)
        gate_toggle_errand(call->thread);

    CUresult result = hunts ? hunt_call(call, hook->handler) : hook->handler(call);

    if (errand)
        gate_toggle_errand(call->thread);
    if (hook->flags & SUBMITS) {
        order_note_work();
        gate_leave(call->thread);
    }
    if (hook->flags & UNRECORDED && !result)
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (hook->flags & (ALLOCATES | FREES) && SELDOM(stopwatch.began))
        stopwatch_stop(hook->flags & FREES);
    if (hook->flags & ALLOCATES && SELDOM(result == CUDA_ERROR_OUT_OF_MEMORY))
        shortage_note(call, hook->handler);
    stopwatch.began = 0; /* a new stack starts it, also in a call that is not being timed */
    call_inside = false;
    return result;
}

/* With no driver loaded, the call is meant for some library's stand-in, or for nobody. */
static CUresult without_driver(const struct call *call, bool bound)
{
    void *function = lookup_stand_in(driver_names[call->row], call->frame->return_address);
    if (function)
        return call_invoke(function, call);
    return bound ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_NOT_INITIALIZED;
}

/* Such a call fails, and leaves the process free to fork children that use CUDA. */
static bool comes_before_init(const struct call *call)
{
    CUcontext context;
    return session_state == SESSION_IDLE && call->row != ROW_cuInit &&
           DRIVER(cuCtxGetCurrent)(&context) == CUDA_ERROR_NOT_INITIALIZED;
}

SLOW static CUresult dispatch_slowly(struct call call)
{
    bool bound = driver_bind();
    call.function = bound ? driver_next[call.row] : NULL;
    if (!call.function)
        return without_driver(&call, bound);
    if (call_inside) {
        call_saw_imports |= hooks[call.row].handler != on_plain && !(call.flags & NO_SESSION);
        return call_invoke(driver_own(call.row), &call);
    }

    call_inside = true;
    call.thread = NULL;
    bool recording = !(call.flags & NO_SESSION) && !comes_before_init(&call) && session_begin();
    if (recording && !gate_self && settings.options.stack_depth)
        readable_find_stack();
    if (recording)
        call.thread = gate_thread();
    if (call.thread) {
        uint64_t began = timing_before(&call);
        CUresult result = handle(&call, call.row, hunt_is_on());
        timing_after(&call, began, result);
        return result;
    }
    if (recording) {
        order_stop_pool("host memory ran out");
        capture_note_gap(CAPTURE_GAP_HOST_MEMORY);
    }
    CUresult result =
        call.flags & NO_SESSION ? hooks[call.row].handler(&call) : call_forward(&call);
    call_inside = false;
    return result;
}

/* `like` is a row with the same handler, and the same flags apart from PER_THREAD. */
__attribute__((always_inline)) static inline CUresult dispatch(enum row row, enum row like,
                                                               struct frame *frame)
{
    struct call call = {frame, atomic_load_explicit(&driver_next[row], memory_order_relaxed),
                        gate_self, row, hooks[like].flags | (hooks[row].flags & PER_THREAD)};
    if (SELDOM(!call.function || !call.thread || call_inside || !session_quick))
        return dispatch_slowly(call);
    return handle(&call, like, false);
}

/* With the row a constant, a call becomes one run of straight code. */
#define STRAIGHT(function, like)                                                                   \
    __attribute__((noinline, flatten)) static CUresult function(enum row row, struct frame *frame) \
    {                                                                                              \
        return dispatch(row, like, frame);                                                         \
    }
STRAIGHT(dispatch_alloc, ROW_cuMemAlloc_v2)
STRAIGHT(dispatch_free, ROW_cuMemFree_v2)
STRAIGHT(dispatch_launch_ex, ROW_cuLaunchKernelEx)

__attribute__((noinline)) static CUresult dispatch_any(enum row row, struct frame *frame)
{
    return dispatch(row, row, frame);
}

int call_dispatch(unsigned row, struct frame *frame)
{
    if (row == ROW_cuLaunchKernelEx || row == ROW_cuLaunchKernelEx_ptsz)
        return dispatch_launch_ex(row, frame);
    if (row == ROW_cuMemAlloc_v2)
        return dispatch_alloc(row, frame);
    if (row == ROW_cuMemFree_v2)
        return dispatch_free(row, frame);
    return dispatch_any(row, frame);
}
