#include "cache/wait_timer.h"

#include "base/state.h"
#include "cache/order.h"
#include "cache/stream_capture.h"

static CUresult make_handles(struct wait_timer *timer, uint64_t id)
{
    if (timer->made_for == id)
        return CUDA_SUCCESS;
    CUresult result = DRIVER(cuStreamCreate)(&timer->stream, CU_STREAM_NON_BLOCKING);
    if (!result)
        result = DRIVER(cuEventCreate)(&timer->now, CU_EVENT_DEFAULT);
    if (!result)
        result = DRIVER(cuEventCreate)(&timer->done, CU_EVENT_DEFAULT);
    if (!result)
        timer->made_for = id;
    return result;
}

bool wait_timer_start(struct context *context)
{
    struct wait_timer *timer = &context->wait_timer;
    if (state_exiting() || context->faulted || !order_has_context_events() ||
        context_id(NULL) != context->id || atomic_exchange(&timer->in_use, true))
        return false;
    bool marked = false;
    if (stream_captures_block(context)) {
        marked = !make_handles(timer, context->id) &&
                 !DRIVER(cuEventRecord)(timer->now, timer->stream) &&
                 !DRIVER(cuCtxRecordEvent)(context->handle, timer->done);
        stream_captures_unblock(context);
    }
    timer->in_use = marked;
    return marked;
}

bool wait_timer_read(struct context *context, bool freed, uint64_t *nanoseconds)
{
    struct wait_timer *timer = &context->wait_timer;
    float milliseconds = 0;
    bool read = freed && !state_exiting() && context->id == timer->made_for;
    if (read) {
        __typeof__(&cuEventElapsedTime) elapsed = DRIVER(cuEventElapsedTime_v2);
        if (!elapsed)
            elapsed = driver_next[ROW_cuEventElapsedTime];
        CUstreamCaptureMode mode = stream_capture_relax();
        read = !elapsed(&milliseconds, timer->now, timer->done);
        stream_capture_restore(mode);
    }
    *nanoseconds = milliseconds > 0 ? (uint64_t)(milliseconds * 1e6) : 0;
    timer->in_use = false;
    return read;
}
