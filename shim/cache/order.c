/* The driver's free waits for all work of the block's context, which gives a program three things:
 * the block is idle, later work on any stream follows earlier work, and the host sees the effects,
 * faults and printf among them. By default the library's free waits too, for the context.
 *
 * With GPUSHIM_WAIT=never a barrier gives the first two without blocking: record an event for the
 * whole context, and have the whole context wait for it. The block is listed as free only
 * afterwards, so whoever gets it next can only submit work behind the barrier. */
#include "cache/order.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/clear.h"
#include "cache/stream_capture.h"
#include "cache/submit_lock.h"
#include "cache/suspend.h"
#include "record/capture_writer.h"

#include <assert.h>
#include <stdio.h>

#define LAST_LOOK (2 * SECOND) /* a fault is slow to show; the driver would not wait at all */

enum {
    FIRST_DRIVER_WITH_BARRIER = 12050,
    MOST_STREAMS_TO_SYNC = 200, /* each adds 11 ns to a sync, and nothing to the driver's free */
};

enum work {
    WORK_FENCED,  /* all that the hooks saw submitted stands before a barrier or a wait */
    WORK_PENDING, /* some does not */
    WORK_FENCING, /* a barrier or a wait has begun, and nothing has been submitted since */
};

static struct {
    atomic_bool has_context_events, barriers, peers;
    _Atomic enum work work;
    atomic_int streams;
    struct lock fence_lock; /* over making any fence's handles, and using its `event` */
} order = {.fence_lock = LOCK_WITH_RANK(LOCK_FENCE)};

bool order_has_context_events(void)
{
    return order.has_context_events;
}

bool order_uses_barriers(void)
{
    return order.barriers;
}

bool order_has_peers(void)
{
    return order.peers;
}

bool order_is_kept(void)
{
    return order.barriers && order.work == WORK_FENCED && contexts_count() == 1;
}

void order_note_work(void)
{
    if (SELDOM(atomic_load(&order.work) != WORK_PENDING))
        atomic_store_explicit(&order.work, WORK_PENDING, memory_order_release);
}

void order_count_streams(int change)
{
    order.streams += change;
}

/* Says what frees do from now on, and why, if the user asked for something else. */
static void choose_wait(void)
{
    const char *obstacle = !order.has_context_events
                               ? "the driver lacks the barrier that came with CUDA 12.5"
                           : order.peers ? "the program enabled peer access"
                                         : NULL;
    bool wanted = settings.options.wait == WAIT_NEVER;
    global_lock();
    order.barriers = wanted && !obstacle;
    if (!order.barriers)
        capture->wait = CAPTURE_WAIT_HOST;
    if (wanted && obstacle)
        snprintf(capture->wait_reason, sizeof capture->wait_reason, "%s", obstacle);
    global_unlock();
}

void order_start(int driver_version)
{
    order.has_context_events = driver_version >= FIRST_DRIVER_WITH_BARRIER &&
                               DRIVER(cuCtxRecordEvent) && DRIVER(cuCtxWaitEvent);
    if (!settings.options.pool)
        suspend_by_option();
    else if (settings.under_sanitizer && !settings.pool_chosen)
        suspend_for_good("it would hide memory errors from compute-sanitizer");
    choose_wait();
}

/* A barrier does not hold back a peer's kernels. */
void order_note_peers(void)
{
    order.peers = true;
    choose_wait();
    FOR_EACH_CONTEXT (context)
        order_finish_barriers(context);
}

SLOW static CUresult make_handles(struct fence *fence)
{
    lock_take(&order.fence_lock);
    CUresult result = CUDA_SUCCESS;
    if (!fence->stream)
        result = DRIVER(cuStreamCreate)(&fence->stream, CU_STREAM_NON_BLOCKING);
    if (!result && !fence->event)
        result = DRIVER(cuEventCreate)(&fence->event, CU_EVENT_DISABLE_TIMING);
    if (!result && !fence->probe)
        result = DRIVER(cuEventCreate)(&fence->probe, CU_EVENT_DISABLE_TIMING);
    fence->made = !result;
    lock_release(&order.fence_lock);
    return context_note_result(result);
}

CUstream order_stream(struct context *context)
{
    return context->fence.made || !make_handles(&context->fence) ? context->fence.stream : NULL;
}

bool order_is_own_stream(const struct context *context, CUstream stream)
{
    return stream && context->id && context->fence.stream == stream;
}

CUresult order_stream_after_barriers(struct context *context)
{
    struct fence *fence = &context->fence;
    return fence->in_use ? DRIVER(cuStreamWaitEvent)(fence->stream, fence->event, 0) : CUDA_SUCCESS;
}

static bool begin_fencing(bool wanted)
{
    bool covers_all = wanted && contexts_count() == 1;
    if (covers_all)
        order.work = WORK_FENCING;
    return covers_all;
}

static void end_fencing(void)
{
    atomic_compare_exchange_strong(&order.work, &(enum work){WORK_FENCING}, WORK_FENCED);
}

/* Another thread may record the event again meanwhile, which covers this one's work too. */
SLOW static CUresult wait_by_event(struct context *context)
{
    if (!order_stream(context))
        return DRIVER(cuCtxSynchronize)();
    CUresult result = DRIVER(cuCtxRecordEvent)(context->handle, context->fence.probe);
    return result ? result : DRIVER(cuEventSynchronize)(context->fence.probe);
}

CUresult order_wait(struct context *context)
{
    if (!stream_captures_block(context))
        return CUDA_ERROR_NOT_PERMITTED;
    /* Only a lone waiter can tell that nothing was submitted since its own wait began. */
    bool fencing =
        begin_fencing(!order.has_context_events && context->stream_capture_blockers == 1);
    bool by_event = order.streams > MOST_STREAMS_TO_SYNC && order.has_context_events;
    CUresult result = SELDOM(by_event) ? wait_by_event(context) : DRIVER(cuCtxSynchronize)();
    if (fencing && !result)
        end_fencing();
    stream_captures_unblock(context);
    return context_note_result(result);
}

static CUresult put_fill_before_later_work(struct context *context, uint64_t address, size_t size,
                                           bool poison)
{
    assert(lock_held(LOCK_FENCE) && context->stream_capture_blockers);
    struct fence *fence = &context->fence;
    CUresult result = size ? clear_fill(fence->stream, address, size, poison) : CUDA_SUCCESS;
    if (!result && size)
        result = DRIVER(cuEventRecord)(fence->event, fence->stream);
    if (!fence->in_use)
        fence->in_use = true;
    return result ? result : DRIVER(cuCtxWaitEvent)(context->handle, fence->event);
}

__attribute__((noinline)) CUresult order_barrier(struct context *context,
                                                 const struct pool_block *block)
{
    struct fence *fence = &context->fence;
    if (!order_stream(context) || !stream_captures_block(context))
        return CUDA_ERROR_NOT_PERMITTED;
    lock_take(&order.fence_lock);
    bool fencing = begin_fencing(true);
    CUresult result = DRIVER(cuCtxRecordEvent)(context->handle, fence->event);
    if (!result && block->dirty)
        result = DRIVER(cuStreamWaitEvent)(fence->stream, fence->event, 0);
    if (!result)
        result = put_fill_before_later_work(context, block->address, block->dirty,
                                            settings.options.fill == FILL_POISON);
    if (fencing && !result)
        end_fencing();
    lock_release(&order.fence_lock);
    stream_captures_unblock(context);
    return context_note_result(result);
}

bool order_fill(struct context *context, uint64_t address, size_t size, bool poison, bool must_wait)
{
    CUstream stream = order_stream(context);
    if (!stream)
        return false;
    CUresult result;
    CUstreamCaptureMode mode = stream_capture_relax();
    if (!must_wait && order.has_context_events && contexts_count() == 1 &&
        stream_captures_block(context)) {
        lock_take(&order.fence_lock);
        result = put_fill_before_later_work(context, address, size, poison);
        lock_release(&order.fence_lock);
        stream_captures_unblock(context);
    } else if (!(result = clear_fill(stream, address, size, poison))) {
        result = DRIVER(cuStreamSynchronize)(stream);
    }
    stream_capture_restore(mode);
    return !context_note_result(result);
}

void order_finish_barriers(struct context *context)
{
    if (!context->fence.in_use || state_exiting() || !context_is_alive(context))
        return;
    CUstreamCaptureMode mode = stream_capture_relax();
    context_note_result(DRIVER(cuEventSynchronize)(context->fence.event));
    stream_capture_restore(mode);
}

/* Another thread may open a stream capture at any moment of a wait, hence the relaxed mode. */
CUresult order_poll(CUevent event, CUstream stream, uint64_t deadline)
{
    CUstreamCaptureMode mode = stream_capture_relax();
    CUresult result;
    /* An idle context answers within microseconds, sooner than the shortest sleep ends. */
    uint64_t now, spin_until = clock_now() + POLL_INTERVAL;
    while ((result = event ? DRIVER(cuEventQuery)(event) : DRIVER(cuStreamQuery)(stream)) ==
               CUDA_ERROR_NOT_READY &&
           (!state_exiting() || state_exits_here()) && (now = clock_now()) < deadline) {
        if (now > spin_until)
            clock_sleep(POLL_INTERVAL);
    }
    stream_capture_restore(mode);
    return context_note_result(result);
}

CUresult order_await_own_stream(struct context *context)
{
    CUstreamCaptureMode mode = stream_capture_relax();
    CUresult result = DRIVER(cuStreamSynchronize)(context->fence.stream);
    stream_capture_restore(mode);
    return context_note_result(result);
}

void order_await_own_work(struct context *context)
{
    struct fence *fence = &context->fence;
    if (fence->made && context_is_alive(context))
        order_poll(NULL, fence->stream, clock_now() + LAST_LOOK);
}

/* Whether all work of the current context has ended by the deadline. False in any doubt. */
static bool await_idle(struct context *context, uint64_t deadline)
{
    if (!order.has_context_events)
        return order.work == WORK_FENCED && contexts_count() == 1 && !stream_captures_open();
    /* A probe would block during a real free, or pile up behind a kernel that runs for ever. */
    struct fence *fence = &context->fence;
    if (context->wait_timer.in_use || !order_stream(context) ||
        order_poll(fence->probe, NULL, deadline) || !stream_captures_block(context))
        return false;
    CUresult result = DRIVER(cuCtxRecordEvent)(context->handle, fence->probe);
    stream_captures_unblock(context);
    return !context_note_result(result) && !order_poll(fence->probe, NULL, deadline);
}

bool order_others_are_idle(const struct context *context)
{
    if (!contexts_try_lock_shared())
        return false;
    bool idle = true;
    FOR_EACH_CONTEXT (other) {
        struct visit visit;
        if (!idle || other == context || !other->id)
            continue;
        idle = context_visit(other, &visit);
        if (idle) {
            idle = await_idle(other, 0);
            context_leave(&visit);
        }
    }
    contexts_unlock();
    return idle;
}

void order_look_for_fault(struct context *context, bool certain_to_wait)
{
    struct visit visit;
    if (state_exiting() || !context_visit(context, &visit))
        return;
    if (certain_to_wait)
        order_wait(context);
    else
        await_idle(context, clock_now() + LAST_LOOK);
    /* Any call would report it. This one is harmless during a stream capture. */
    context_note_result(DRIVER(cuMemGetInfo_v2)(&(size_t){0}, &(size_t){0}));
    context_leave(&visit);
}

static bool is_idle(struct context *context, bool all)
{
    return await_idle(context, 0) && (!all || order_others_are_idle(context));
}

/* It looks before locking too, so as not to hold up a busy program's launches. */
bool order_lock_submits_if_idle(struct context *context, bool all)
{
    if (!is_idle(context, all) || !submit_try_lock_exclusive(false))
        return false;
    bool idle = is_idle(context, all);
    if (!idle)
        submit_unlock_exclusive();
    return idle;
}
