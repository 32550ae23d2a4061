#include "entry/dispatch.h"

#include "base/loader.h"
#include "base/readable.h"
#include "base/state.h"
#include "cache/footprint.h"
#include "cache/order.h"
#include "cache/submit_lock.h"
#include "cache/suspend.h"
#include "check/check.h"
#include "cupti/timing.h"
#include "entry/session.h"
#include "hooks/handlers.h"
#include "hooks/out_of_memory.h"
#include "hooks/transfer.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "record/stopwatch.h"
#include "stack/lang/googletest.h"

#include <dlfcn.h>
#include <string.h>

static const struct hook hooks[HOOKED_ROWS] = {
#define ROW(identifier, name, ...) [identifier] = {.flags = __VA_ARGS__},
#include "driver/hooks.def"
#undef ROW
};

__attribute__((noinline)) static void prepare(const struct call *call)
{
    const char *name = driver_names[call->row];
    if (call->hook->flags & STOPS_POOL)
        suspend_for_good("the program called %.*s", (int)strcspn(name, "_"), name);
    if (call->hook->flags & IMPORTS)
        ledger_note_imports();
    if (call->hook->flags & LOADS_CODE)
        footprint_note_unmeasured();
}

/* `hook` is the call's, or one that differs only in `per_thread`. */
__attribute__((always_inline)) static inline CUresult handle(const struct call *call,
                                                             const struct hook *hook, bool checks)
{
    bool own_calls = checks || hook->handler;
    if (hook->flags & SUBMITS && !submit_try_lock_shared(call->thread))
        submit_lock_shared(call->thread,
                           hook->shape || hook->flags & STALLS ? call_stream_used(call) : NULL);
    if (hook == &hooks[ROW_cuMemAlloc_v2] || hook == &hooks[ROW_cuMemFree_v2] ||
        (hook->flags & FREES && hook->kind == CAPTURE_ASYNC))
        stopwatch_sample();
    else if (hook->flags & (ALLOCATES | FREES))
        stopwatch_start();
    if (hook->flags & (STOPS_POOL | IMPORTS | LOADS_CODE))
        prepare(call);
    if (own_calls)
        thread_toggle_own_calls(call->thread);

    CUresult result = checks ? check_call(call) : call_handle(call, hook);

    if (own_calls)
        thread_toggle_own_calls(call->thread);
    if (hook->flags & SUBMITS) {
        order_note_work();
        submit_unlock_shared(call->thread);
    }
    if (hook->flags & UNRECORDED && !result)
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (hook->flags & (ALLOCATES | FREES))
        stopwatch_stop(hook->flags & FREES);
    if (hook->flags & ALLOCATES && SELDOM(result == CUDA_ERROR_OUT_OF_MEMORY))
        out_of_memory_note(call);
    stopwatch_discard(); /* unwinding a new stack starts it in any call */
    return result;
}

/* The call goes where it would have if we did not export the name. Some libraries define driver
 * functions of their own, which load the driver on first use. */
static CUresult without_driver(const struct call *call, bool bound)
{
    const char *name = driver_names[call->row];
    void *function = loader_dlsym(RTLD_NEXT, name);
    if (!function)
        function = loader_dlsym_from((const void *)call->frame->return_address, name);
    dlerror();
    if (function)
        return call_invoke(function, call);
    return bound ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_NOT_INITIALIZED;
}

/* Such a call fails, and leaves the process free to fork children that use CUDA. */
static bool comes_before_init(const struct call *call)
{
    CUcontext context;
    return state_phase() == PHASE_IDLE && call->row != ROW_cuInit &&
           DRIVER(cuCtxGetCurrent)(&context) == CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult handle_slowly(struct call *call)
{
    if (call->hook->flags & NO_SESSION)
        return call->hook->handler ? call->hook->handler(call) : call_forward(call);
    if (comes_before_init(call) || !session_begin())
        return call_forward(call);
    if (!thread_self())
        readable_find_stack();
    if (!(call->thread = thread_register())) {
        suspend_for_good("host memory ran out");
        capture_note_gap(CAPTURE_GAP_HOST_MEMORY);
        return call_forward(call);
    }
    googletest_poll();
    uint64_t began = timing_before(call);
    CUresult result = handle(call, call->hook, check_is_on());
    timing_after(call, began, result);
    return result;
}

SLOW static CUresult dispatch_slowly(enum row row, struct frame *frame)
{
    bool bound = driver_bind();
    struct call call = {frame, bound ? driver_next[row] : NULL, NULL, &hooks[row], row};
    if (!call.function)
        return without_driver(&call, bound);
    if (state_set_inside(true)) {
        if (call.hook->handler && !(call.hook->flags & NO_SESSION))
            ledger_note_imports();
        return call_invoke(driver_own(row), &call);
    }
    CUresult result = handle_slowly(&call);
    state_set_inside(false);
    return result;
}

/* `like` is `row`, or its twin without the per-thread stream. */
__attribute__((always_inline)) static inline CUresult dispatch(enum row row, enum row like,
                                                               struct frame *frame)
{
    struct call call = {frame, atomic_load_explicit(&driver_next[row], memory_order_relaxed),
                        thread_self(), &hooks[row], row};
    if (SELDOM(!call.function || !call.thread || state_inside() || state_is_slow()))
        return dispatch_slowly(row, frame);
    state_set_inside(true);
    CUresult result = handle(&call, &hooks[like], false);
    state_set_inside(false);
    return result;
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

int dispatch_call(unsigned row, struct frame *frame)
{
    if (row == ROW_cuLaunchKernelEx || row == ROW_cuLaunchKernelEx_ptsz)
        return dispatch_launch_ex(row, frame);
    if (row == ROW_cuMemAlloc_v2)
        return dispatch_alloc(row, frame);
    if (row == ROW_cuMemFree_v2)
        return dispatch_free(row, frame);
    return dispatch_any(row, frame);
}
