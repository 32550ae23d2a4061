/* The driver's free waits for all work of the block's context, which gives a program three things:
 * the block is idle, later work on any stream follows earlier work, and the host sees the effects,
 * faults and printf among them. By default the library's free waits too, with cuCtxSynchronize.
 *
 * With GPUSHIM_WAIT=never a barrier gives the first two without blocking: record an event for the
 * whole context, and have the whole context wait for it. The block is listed as free only
 * afterwards, so whoever gets it next can only submit work behind the barrier.
 *
 * Either would destroy an open stream capture. So a capture does not begin while such a call is
 * under way in its context, just as it does not during the driver's own free. */
#include "order.h"

#include "books.h"
#include "capture.h"
#include "clear.h"
#include "clock.h"
#include "settings.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define POLL_INTERVAL (50 * MICROSECOND)
#define LAST_LOOK (2 * SECOND) /* a fault is slow to show; the driver would not wait at all */

enum {
    FIRST_DRIVER_WITH_BARRIER = 12050,
};

struct order_state order;
THREAD_LOCAL bool order_exits_here;

static pthread_mutex_t fence_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t contexts_lock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool misses_captures; /* the pool has stopped for a reason other than the option */

static void stop_pool(const char *reason)
{
    books_lock();
    if (!order.stopped) {
        snprintf(capture->pool_reason, sizeof capture->pool_reason, "%s", reason);
        capture->wait = CAPTURE_WAIT_HOST;
        order.closures++;
        order.stopped = true;
    }
    books_unlock();
}

void order_stop_pool(const char *reason, ...)
{
    char text[sizeof capture->pool_reason];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    misses_captures = true;
    stop_pool(text);
}

/* Says what frees do from now on, and why, if the user asked for something else. */
static void choose_wait(void)
{
    const char *obstacle = !order.has_context_events
                               ? "the driver lacks the barrier that came with CUDA 12.5"
                           : order.peers ? "the program enabled peer access"
                                         : NULL;
    bool wanted = settings.options.wait == WAIT_NEVER;
    books_lock();
    order.barriers = wanted && !obstacle;
    if (!order.barriers)
        capture->wait = CAPTURE_WAIT_HOST;
    if (wanted && obstacle)
        snprintf(capture->wait_reason, sizeof capture->wait_reason, "%s", obstacle);
    books_unlock();
}

void order_start(int driver_version)
{
    order.has_context_events = driver_version >= FIRST_DRIVER_WITH_BARRIER &&
                               DRIVER(cuCtxRecordEvent) && DRIVER(cuCtxWaitEvent);
    if (!settings.options.pool)
        stop_pool("GPUSHIM_POOL is off");
    else if (settings.under_sanitizer && !settings.pool_chosen)
        order_stop_pool("it would hide memory errors from compute-sanitizer");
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
    pthread_mutex_lock(&fence_lock);
    CUresult result = CUDA_SUCCESS;
    if (!fence->stream)
        result = DRIVER(cuStreamCreate)(&fence->stream, CU_STREAM_NON_BLOCKING);
    if (!result && !fence->event)
        result = DRIVER(cuEventCreate)(&fence->event, CU_EVENT_DISABLE_TIMING);
    if (!result && !fence->probe)
        result = DRIVER(cuEventCreate)(&fence->probe, CU_EVENT_DISABLE_TIMING);
    fence->made = !result;
    pthread_mutex_unlock(&fence_lock);
    return context_note_result(result);
}

CUstream order_stream(struct context *context)
{
    return context->fence.made || !make_handles(&context->fence) ? context->fence.stream : NULL;
}

bool order_hold_captures(struct context *context)
{
    context->fence.spanning++;
    if (!order.captures && !misses_captures)
        return true;
    order_release_captures(context);
    return false;
}

void order_release_captures(struct context *context)
{
    context->fence.spanning--;
}

void order_capture_opens(struct context *context)
{
    order.closures++;
    order.captures++;
    while (context && context->fence.spanning)
        clock_sleep(POLL_INTERVAL);
}

void order_capture_closed(void)
{
    order.captures--;
    order.closures--;
}

static bool begin_fencing(bool wanted)
{
    bool covers_all = wanted && contexts_alive == 1;
    if (covers_all)
        order.work = WORK_FENCING;
    return covers_all;
}

static void end_fencing(void)
{
    atomic_compare_exchange_strong(&order.work, &(enum order_work){WORK_FENCING}, WORK_FENCED);
}

CUresult order_wait(struct context *context)
{
    if (!order_hold_captures(context))
        return CUDA_ERROR_NOT_PERMITTED;
    /* Only a lone waiter can tell that nothing was submitted since its own wait began. */
    bool fencing = begin_fencing(!order.has_context_events && context->fence.spanning == 1);
    CUresult result = DRIVER(cuCtxSynchronize)();
    if (fencing && !result)
        end_fencing();
    order_release_captures(context);
    return context_note_result(result);
}

/* The fence's lock is held, and captures are. */
static CUresult put_fill_before_later_work(struct context *context, uint64_t address, size_t size,
                                           bool poison)
{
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
    if (!order_stream(context) || !order_hold_captures(context))
        return CUDA_ERROR_NOT_PERMITTED;
    pthread_mutex_lock(&fence_lock);
    bool fencing = begin_fencing(true);
    CUresult result = DRIVER(cuCtxRecordEvent)(context->handle, fence->event);
    if (!result && block->dirty)
        result = DRIVER(cuStreamWaitEvent)(fence->stream, fence->event, 0);
    if (!result)
        result = put_fill_before_later_work(context, block->address, block->dirty,
                                            settings.options.fill == FILL_POISON);
    if (fencing && !result)
        end_fencing();
    pthread_mutex_unlock(&fence_lock);
    order_release_captures(context);
    return context_note_result(result);
}

bool order_fill(struct context *context, uint64_t address, size_t size, bool poison, bool must_wait)
{
    CUstream stream = order_stream(context);
    if (!stream)
        return false;
    CUresult result;
    CUstreamCaptureMode mode = context_relax();
    if (!must_wait && order.has_context_events && contexts_alive == 1 &&
        order_hold_captures(context)) {
        pthread_mutex_lock(&fence_lock);
        result = put_fill_before_later_work(context, address, size, poison);
        pthread_mutex_unlock(&fence_lock);
        order_release_captures(context);
    } else if (!(result = clear_fill(stream, address, size, poison))) {
        result = DRIVER(cuStreamSynchronize)(stream);
    }
    context_unrelax(mode);
    return !context_note_result(result);
}

void order_finish_barriers(struct context *context)
{
    if (!context->fence.in_use || !context->id || order.exiting ||
        context_id(context->handle) != context->id)
        return;
    CUstreamCaptureMode mode = context_relax();
    context_note_result(DRIVER(cuEventSynchronize)(context->fence.event));
    context_unrelax(mode);
}

/* Another thread may open a capture at any moment of a wait, hence the relaxed mode. */
CUresult order_poll(CUevent event, CUstream stream, uint64_t deadline)
{
    CUstreamCaptureMode mode = context_relax();
    CUresult result;
    /* An idle context answers within microseconds, sooner than the shortest sleep ends. */
    uint64_t now, spin_until = clock_now() + POLL_INTERVAL;
    while ((result = event ? DRIVER(cuEventQuery)(event) : DRIVER(cuStreamQuery)(stream)) ==
               CUDA_ERROR_NOT_READY &&
           (!order.exiting || order_exits_here) && (now = clock_now()) < deadline) {
        if (now > spin_until)
            clock_sleep(POLL_INTERVAL);
    }
    context_unrelax(mode);
    return context_note_result(result);
}

void order_await_own_work(struct context *context)
{
    struct fence *fence = &context->fence;
    if (fence->made && context->id && context_id(context->handle) == context->id)
        order_poll(NULL, fence->stream, clock_now() + LAST_LOOK);
}

bool order_await_idle(struct context *context, uint64_t deadline)
{
    if (!order.has_context_events)
        return order.work == WORK_FENCED && contexts_alive == 1 && !order.captures;
    /* A probe would block during a real free, or pile up behind a kernel that runs for ever. */
    struct fence *fence = &context->fence;
    if (context->backlog.in_use || !order_stream(context) ||
        order_poll(fence->probe, NULL, deadline) || !order_hold_captures(context))
        return false;
    CUresult result = DRIVER(cuCtxRecordEvent)(context->handle, fence->probe);
    order_release_captures(context);
    return !context_note_result(result) && !order_poll(fence->probe, NULL, deadline);
}

bool order_others_are_idle(const struct context *context)
{
    if (!order_hold_contexts(false))
        return false;
    bool idle = true;
    FOR_EACH_CONTEXT (other) {
        struct visit visit;
        if (!idle || other == context || !other->id)
            continue;
        idle = context_visit(other, &visit);
        if (idle) {
            idle = order_await_idle(other, 0);
            context_leave(&visit);
        }
    }
    order_release_contexts();
    return idle;
}

void order_look_for_fault(struct context *context, bool certain_to_wait)
{
    struct visit visit;
    if (order.exiting || !context_visit(context, &visit))
        return;
    if (certain_to_wait)
        order_wait(context);
    else
        order_await_idle(context, clock_now() + LAST_LOOK);
    /* Any call would report it. This one is harmless in a capture. */
    context_note_result(DRIVER(cuMemGetInfo_v2)(&(size_t){0}, &(size_t){0}));
    context_leave(&visit);
}

bool order_hold_contexts(bool wait)
{
    return !(wait ? pthread_rwlock_rdlock : pthread_rwlock_tryrdlock)(&contexts_lock);
}

void order_before_context_end(void)
{
    pthread_rwlock_wrlock(&contexts_lock);
}

void order_release_contexts(void)
{
    pthread_rwlock_unlock(&contexts_lock);
}

void order_exit(void)
{
    order.closures++;
    if (order_hold_contexts(false)) {
        FOR_EACH_CONTEXT (context) {
            order_finish_barriers(context);
            order_look_for_fault(context, false);
        }
        order_release_contexts();
    }
    order_exits_here = true;
    order_begin_exiting();
}

void order_begin_exiting(void)
{
    order.exiting = true;
    gate_await_errands(clock_now() + SECOND);
}
