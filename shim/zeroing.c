/* A memset needs room among the running kernels, so the zeros are copied. Even a copy may be stuck
 * until the host goes on: behind a barrier of the program's, or in a hardware queue that it shares
 * with the program's work. So the host waits only so long, and then has later work wait instead. */
#include "zeroing.h"

#include "clock.h"
#include "order.h"

#include <assert.h>
#include <pthread.h>

#define PATIENCE (100 * MILLISECOND) /* beside a kernel that filled an H100, a page took 20 ms */

static char zeros[POOL_PAGE]; /* not const, which would put it in the file */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ever_stuck;

/* Follows every copy that the host has not waited for. They are all of one context. */
static struct pending {
    CUevent event;
    CUcontext context;
    uint64_t id;
} pending;

static void drop_pending(bool wait)
{
    if (pending.event && context_id(pending.context) == pending.id) {
        if (wait)
            context_note_result(DRIVER(cuEventSynchronize)(pending.event));
        DRIVER(cuEventDestroy_v2)(pending.event);
    }
    pending.event = NULL;
}

/* Keeps the event if it succeeds. Another context's work would not wait for it. */
static bool hand_over(const struct context *context, CUstream stream, CUevent event)
{
    bool done = false;
    ever_stuck = true;
    pthread_mutex_lock(&lock);
    if (contexts_alive == 1 && order_hold_captures()) {
        /* Recorded anew, it also covers the one that it replaces. */
        done = !DRIVER(cuEventRecord)(event, stream) &&
               !DRIVER(cuCtxWaitEvent)(context->handle, event);
        order_release_captures();
    }
    if (done) {
        drop_pending(false);
        pending = (struct pending){event, context->handle, context->id};
    }
    pthread_mutex_unlock(&lock);
    return done;
}

static void await_copy(const struct context *context, CUstream stream)
{
    CUevent event;
    bool done = false;
    if (DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
        done = !DRIVER(cuEventRecord)(event, stream) && !order_poll(event, clock_now() + PATIENCE);
        if (!done && hand_over(context, stream, event))
            return;
        DRIVER(cuEventDestroy_v2)(event);
    }
    if (!done)
        context_note_result(DRIVER(cuStreamSynchronize)(stream));
}

void zeroing_fill(struct context *context, uint64_t address, size_t size)
{
    assert(size <= sizeof zeros);
    CUstreamCaptureMode mode = context_relax();
    CUstream stream = order_stream(context);
    if (stream && !context_note_result(DRIVER(cuMemcpyHtoDAsync_v2)(address, zeros, size, stream)))
        await_copy(context, stream);
    context_unrelax(mode);
}

void zeroing_finish(void)
{
    if (!ever_stuck)
        return;
    CUstreamCaptureMode mode = context_relax();
    pthread_mutex_lock(&lock);
    drop_pending(true);
    pthread_mutex_unlock(&lock);
    context_unrelax(mode);
}
