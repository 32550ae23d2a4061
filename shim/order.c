/* The driver's free waits for all work of the block's context, which gives a program three things:
 * the block is idle, later work on any stream follows earlier work, and the host sees the effects.
 *
 * A barrier gives the first two without blocking: record an event for the whole context, and have
 * the whole context wait for it. Clearing goes in between, on a stream of our own. The block is
 * listed as free only afterwards, so whoever gets it next can only submit work behind the barrier.
 *
 * The third matters only if the host can look. While the process is private it can do so only by a
 * CUDA call, so the free owes its wait and the first call that could tell pays it. To pay is to
 * wait for the event and not for the context, whose later work the real free would not have waited
 * for. Once the process is not private, the free waits for the event itself.
 *
 * One event serves every free of a context. A waiter may find it recorded again by a later free;
 * that one covers all that the earlier did, and had the two been real, either could have gone
 * first.
 *
 * The lock makes a free's submissions one step against whatever changes the rules. A barrier would
 * destroy an open capture, and a debt must not arise after the call that ended privacy has paid. */
#include "order.h"

#include "books.h"
#include "capture.h"
#include "clear.h"
#include "clock.h"
#include "settings.h"
#include "stopwatch.h"
#include "zeroing.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define POLL_INTERVAL (50 * MICROSECOND)
#define REASON_SIZE sizeof(((struct capture_header *)0)->wait_reason)

struct order_state order;
THREAD_LOCAL bool order_exits_here;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exposed;    /* privacy has ended */
static _Atomic uint64_t stops; /* reasons met to stop the pool; GPUSHIM_POOL=off is one */

/* Copies that may touch pageable memory, and how many of them a finished wait has covered. */
static _Atomic uint64_t host_copies, host_copies_covered;

static void raise_to(_Atomic uint64_t *level, uint64_t value)
{
    uint64_t seen = *level;
    while (seen < value && !atomic_compare_exchange_weak(level, &seen, value))
        continue;
}

static bool never_waits(void)
{
    return settings.options.wait == WAIT_NEVER;
}

void order_start(void)
{
    order.trusts_hooks = never_waits();
    if (settings.options.wait == WAIT_ALWAYS)
        order_end_privacy("GPUSHIM_WAIT is always");
    else if (settings.options.check)
        order_end_privacy("GPUSHIM_CHECK is set");
}

void order_note_host_copy(void)
{
    if (exposed || never_waits() || atomic_fetch_add(&host_copies, 1))
        return;
    books_lock();
    if (!*capture->wait_reason)
        strcpy(capture->wait_reason, "they followed an asynchronous copy of pageable memory");
    books_unlock();
}

static CUresult make_handles(struct context *context, uint64_t id)
{
    struct fence *fence = &context->fence;
    if (fence->made_for != id) {
        fence->made_for = id;
        fence->stream = NULL;
        fence->kernel = NULL;
        fence->event = fence->probe = NULL;
    }
    if (fence->probe)
        return CUDA_SUCCESS;

    unsigned context_flags = 0, flags = CU_EVENT_DISABLE_TIMING;
    CUresult result = DRIVER(cuCtxGetFlags)(&context_flags);
    if (context_flags & CU_CTX_SCHED_BLOCKING_SYNC)
        flags |= CU_EVENT_BLOCKING_SYNC;
    if (!result && !fence->stream)
        result = DRIVER(cuStreamCreate)(&fence->stream, CU_STREAM_NON_BLOCKING);
    if (!result && !fence->event)
        result = DRIVER(cuEventCreate)(&fence->event, flags);
    if (!result)
        result = DRIVER(cuEventCreate)(&fence->probe, CU_EVENT_DISABLE_TIMING);
    return result;
}

static CUresult submit_clearing(const struct fence *fence, const struct pool_block *block)
{
    while (block && !block->to_clear)
        block = block->next;
    if (!block)
        return CUDA_SUCCESS;
    struct clearing clearing = {fence->stream, fence->kernel,
                                .poison = settings.options.fill == FILL_POISON};
    CUresult result = DRIVER(cuStreamWaitEvent)(fence->stream, fence->event, 0);
    for (; block && !result; block = block->next) {
        if (block->to_clear)
            result = clear_add(&clearing, block->address, block->dirty);
    }
    if (!result)
        result = clear_submit(&clearing);
    return result ? result : DRIVER(cuEventRecord)(fence->event, fence->stream);
}

static CUresult submit_barrier(struct context *context, const struct pool_block *batch)
{
    enum order_work fencing = WORK_FENCING;
    bool covers_all = order.trusts_hooks && contexts_alive == 1;
    if (covers_all)
        order.work = fencing;
    CUresult result = DRIVER(cuCtxRecordEvent)(context->handle, context->fence.event);
    if (!result)
        result = submit_clearing(&context->fence, batch);
    if (!result)
        result = DRIVER(cuCtxWaitEvent)(context->handle, context->fence.event);
    if (covers_all && !result)
        atomic_compare_exchange_strong(&order.work, &fencing, WORK_FENCED);
    return result;
}

/* Another thread may open a capture at any moment of a wait, hence the relaxed mode. */
CUresult order_poll(CUevent event, uint64_t deadline)
{
    CUstreamCaptureMode mode = context_relax();
    CUresult result;
    /* An idle context answers within microseconds, sooner than the shortest sleep ends. */
    uint64_t now, spin_until = clock_now() + POLL_INTERVAL;
    while ((result = DRIVER(cuEventQuery)(event)) == CUDA_ERROR_NOT_READY &&
           (!order.exiting || order_exits_here) && (now = clock_now()) < deadline) {
        if (now > spin_until)
            clock_sleep(POLL_INTERVAL);
    }
    context_unrelax(mode);
    return context_note_result(result);
}

static CUresult await_event(CUevent event)
{
    CUstreamCaptureMode mode = context_relax();
    uint64_t start = clock_now();
    CUresult result = DRIVER(cuEventSynchronize)(event);
    stopwatch.waited += clock_now() - start;
    context_unrelax(mode);
    return context_note_result(result);
}

__attribute__((noinline)) enum order_outcome
order_free(struct context *context, uint64_t id, const struct pool_block *batch, bool must_wait)
{
    /* The id shows a reset that went round the hooks, and took our event with it. */
    struct visit visit = {0};
    if (context_id(NULL) != id &&
        (context_id(context->handle) != id || !context_enter(context->handle, &visit)))
        return ORDER_REFUSED;

    pthread_mutex_lock(&lock);
    uint64_t copies = host_copies;
    bool waits = must_wait || exposed || copies != host_copies_covered;
    CUresult result = order_allows(context) ? make_handles(context, id) : CUDA_ERROR_NOT_PERMITTED;
    if (!result)
        result = submit_barrier(context, batch);
    if (!result && !waits)
        context->fence.owed++;
    CUevent event = context->fence.event;
    pthread_mutex_unlock(&lock);

    if (!context_note_result(result) && waits)
        result = await_event(event);
    context_leave(&visit);
    if (result)
        return ORDER_REFUSED;
    raise_to(&host_copies_covered, copies);
    return waits ? ORDER_WAITED : ORDER_BARRIER;
}

bool order_fill(struct context *context, uint64_t address, size_t size, bool poison, bool must_wait)
{
    struct fence *fence = &context->fence;
    CUstreamCaptureMode mode = context_relax();
    pthread_mutex_lock(&lock);
    bool waits = must_wait || !order_allows(context);
    CUresult result = make_handles(context, context->id);
    if (!result)
        result = clear_fill(fence->stream, address, size, poison);
    if (!result)
        result = DRIVER(cuEventRecord)(fence->event, fence->stream);
    if (!result && !waits)
        result = DRIVER(cuCtxWaitEvent)(context->handle, fence->event);
    fence->owed += !result && !waits;
    CUevent event = fence->event;
    pthread_mutex_unlock(&lock);
    context_unrelax(mode);
    return !context_note_result(result) && (!waits || !await_event(event));
}

CUstream order_stream(struct context *context)
{
    pthread_mutex_lock(&lock);
    CUresult result = make_handles(context, context->id);
    CUstream stream = context->fence.stream;
    pthread_mutex_unlock(&lock);
    return context_note_result(result) ? NULL : stream;
}

void order_pay_for(struct context *context)
{
    struct fence *fence = &context->fence;
    fence->payers++;
    uint64_t owed = fence->owed;
    if (owed > fence->paid) {
        /* A fault needs no more: the caller's own call will report it. */
        CUresult result = await_event(fence->event);
        if (result && !driver_is_fault(result))
            order_poll(fence->event, UINT64_MAX);
        raise_to(&fence->paid, owed);
    }
    fence->payers--;
}

__attribute__((noinline)) void order_pay(void)
{
    FOR_EACH_CONTEXT (context) {
        if (context->fence.owed > context->fence.paid)
            order_pay_for(context);
    }
}

void order_before_context_end(void)
{
    zeroing_finish();
    order_pay();
    FOR_EACH_CONTEXT (context) {
        while (context->fence.payers)
            clock_sleep(POLL_INTERVAL);
    }
}

static void expose(bool stop_pool, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
static void expose(bool stop_pool, const char *format, va_list arguments)
{
    char reason[REASON_SIZE] = "";
    vsnprintf(reason, sizeof reason, format, arguments);
    pthread_mutex_lock(&lock);
    books_lock();
    if (!exposed)
        memcpy(capture->wait_reason, reason, sizeof reason);
    if (stop_pool && !order.stopped) {
        memcpy(capture->pool_reason, reason, sizeof reason);
        order.closures++;
        order.stopped = true;
    }
    capture->wait = CAPTURE_WAIT_HOST;
    exposed = true;
    books_unlock();
    pthread_mutex_unlock(&lock);
}

void order_end_privacy(const char *reason, ...)
{
    if (never_waits())
        return;
    va_list arguments;
    va_start(arguments, reason);
    if (!exposed)
        expose(false, reason, arguments);
    va_end(arguments);
    order_pay();
}

void order_stop_pool(const char *reason, ...)
{
    va_list arguments;
    va_start(arguments, reason);
    stops++;
    if (!order.stopped)
        expose(true, reason, arguments);
    va_end(arguments);
    zeroing_finish();
    order_pay();
}

void order_close(void)
{
    order.closures++;
}

void order_reopen(void)
{
    order.closures--;
}

void order_capture_opens(void)
{
    pthread_mutex_lock(&lock);
    order.closures++;
    order.captures++;
    pthread_mutex_unlock(&lock);
    order_pay();
}

void order_capture_closed(void)
{
    order.captures--;
    order.closures--;
}

bool order_hold_captures(void)
{
    if (stops > !settings.options.pool || !DRIVER(cuCtxRecordEvent))
        return false;
    pthread_mutex_lock(&lock);
    if (!order.captures)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

void order_release_captures(void)
{
    pthread_mutex_unlock(&lock);
}

void order_exit(void)
{
    pthread_mutex_lock(&lock);
    order.closures++;
    pthread_mutex_unlock(&lock);
    order_pay();
    order_exits_here = true;
    order_resume_exit();
}

void order_suspend_exit(void)
{
    order.exiting = false;
}

void order_resume_exit(void)
{
    order.exiting = true;
    gate_await_errands(clock_now() + SECOND);
}

bool order_load_kernel(struct context *context)
{
    if (!order_hold_captures())
        return false;
    struct fence *fence = &context->fence;
    if (!fence->kernel)
        fence->kernel = clear_load();
    bool loaded = fence->kernel;
    order_release_captures();
    return loaded;
}

bool order_await_idle(struct context *context, uint64_t deadline)
{
    /* A free may be stuck in a full queue, behind work that waits for a thread at the gate. */
    if (pthread_mutex_trylock(&lock) != 0)
        return false;
    struct fence *fence = &context->fence;
    /* Probes are not piled up behind a kernel that runs for ever. */
    CUresult result = order.captures ? CUDA_ERROR_NOT_READY : make_handles(context, context->id);
    if (!result)
        result = order_poll(fence->probe, 0);
    if (!result)
        result = context_note_result(DRIVER(cuCtxRecordEvent)(context->handle, fence->probe));
    CUevent probe = fence->probe;
    pthread_mutex_unlock(&lock);
    if (!result)
        result = order_poll(probe, deadline);
    if (driver_is_fault(result))
        context->dead = true;
    return !result;
}
