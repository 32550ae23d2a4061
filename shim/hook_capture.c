/* Keeps the count of open stream captures. Counting one too many only costs speed, so a capture is
 * counted from before its begin until its end is certain. */
#include "handlers.h"

#include "books.h"
#include "order.h"
#include "table.h"

#include <pthread.h>
#include <stdlib.h>

struct origin {
    CUstream stream;
    CUcontext context;
    pthread_t thread; /* tells per-thread streams apart, which all have one handle */
    struct origin *next;
};

static struct origin *origins;

SLOW static bool is_capturing(CUstream stream, bool if_unknown)
{
    CUstreamCaptureStatus status;
    if (order.exiting || DRIVER(cuStreamIsCapturing)(stream, &status) != CUDA_SUCCESS)
        return if_unknown;
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool was_captured(const struct call *call, CUstream stream)
{
    return order.captures && is_capturing(call_stream(call, stream), false);
}

static void put(struct origin *origin)
{
    books_lock();
    LL_PREPEND(origins, origin);
    books_unlock();
}

static void close_capture(struct origin *origin)
{
    free(origin);
    order_capture_closed();
}

CUresult on_capture_begin(const struct call *call)
{
    order_capture_opens(stream_context(call_stream(call, call_pointer(call, 0))));
    CUresult result = call_forward(call);
    if (result) {
        order_capture_closed();
        return result;
    }
    struct origin *origin = calloc(1, sizeof *origin);
    if (!origin)
        return result;
    origin->stream = call_stream(call, call_pointer(call, 0));
    origin->thread = pthread_self();
    if (!order.exiting && DRIVER(cuStreamGetCtx))
        DRIVER(cuStreamGetCtx)(origin->stream, &origin->context);
    put(origin);
    return result;
}

static CUresult forward_end(const struct call *call, bool ends_only_on_success)
{
    CUstream stream = call_stream(call, call_pointer(call, 0));
    struct origin *origin;
    books_lock();
    LL_FOREACH (origins, origin) {
        if (origin->stream == stream &&
            (stream != CU_STREAM_PER_THREAD || pthread_equal(origin->thread, pthread_self())))
            break;
    }
    if (origin)
        LL_DELETE(origins, origin);
    books_unlock();

    CUresult result = call_forward(call);
    if (origin && result && (ends_only_on_success || is_capturing(stream, true)))
        put(origin);
    else if (origin)
        close_capture(origin);
    return result;
}

CUresult on_capture_end(const struct call *call)
{
    return forward_end(call, false);
}

CUresult on_stream_destroy(const struct call *call)
{
    return order.captures ? forward_end(call, true) : call_forward(call);
}

void captures_end_with(CUcontext handle)
{
    struct origin *origin, *after;
    books_lock();
    LL_FOREACH_SAFE (origins, origin, after) {
        if (origin->context == handle) {
            LL_DELETE(origins, origin);
            close_capture(origin);
        }
    }
    books_unlock();
}
