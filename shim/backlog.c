#include "backlog.h"

#include "order.h"

static CUresult make_handles(struct backlog *backlog, uint64_t id)
{
    if (backlog->made_for == id)
        return CUDA_SUCCESS;
    CUresult result = DRIVER(cuStreamCreate)(&backlog->stream, CU_STREAM_NON_BLOCKING);
    if (!result)
        result = DRIVER(cuEventCreate)(&backlog->now, CU_EVENT_DEFAULT);
    if (!result)
        result = DRIVER(cuEventCreate)(&backlog->done, CU_EVENT_DEFAULT);
    if (!result)
        backlog->made_for = id;
    return result;
}

bool backlog_mark(struct context *context)
{
    struct backlog *backlog = &context->backlog;
    if (order.exiting || context->faulted || !order.has_context_events ||
        context_id(NULL) != context->id || atomic_exchange(&backlog->in_use, true))
        return false;
    bool marked = false;
    if (order_hold_captures(context)) {
        marked = !make_handles(backlog, context->id) &&
                 !DRIVER(cuEventRecord)(backlog->now, backlog->stream) &&
                 !DRIVER(cuCtxRecordEvent)(context->handle, backlog->done);
        order_release_captures(context);
    }
    backlog->in_use = marked;
    return marked;
}

bool backlog_read(struct context *context, bool freed, uint64_t *nanoseconds)
{
    struct backlog *backlog = &context->backlog;
    float milliseconds = 0;
    bool read = freed && !order.exiting && context->id == backlog->made_for;
    if (read) {
        __typeof__(&cuEventElapsedTime) elapsed = DRIVER(cuEventElapsedTime_v2);
        if (!elapsed)
            elapsed = driver_next[ROW_cuEventElapsedTime];
        CUstreamCaptureMode mode = context_relax();
        read = !elapsed(&milliseconds, backlog->now, backlog->done);
        context_unrelax(mode);
    }
    *nanoseconds = milliseconds > 0 ? (uint64_t)(milliseconds * 1e6) : 0;
    backlog->in_use = false;
    return read;
}
