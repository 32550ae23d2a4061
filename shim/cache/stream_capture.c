#include "cache/stream_capture.h"

#include "base/bytemap.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/state.h"
#include "cache/suspend.h"

#include <stdlib.h>

struct stream_capture {
    CUstream stream;
    CUcontext context;
    pthread_t thread; /* tells per-thread streams apart, which all have one handle */
    bool makes_graph;
    struct stream_capture *next;
};

static struct {
    atomic_uint open;
    struct lock lock; /* over the list */
    struct stream_capture *list;
} stream_captures = {.lock = LOCK_WITH_RANK(LOCK_PRIVATE)};

bool stream_captures_open(void)
{
    return stream_captures.open;
}

void stream_capture_opens(struct context *context)
{
    suspend_begin();
    stream_captures.open++;
    while (context && context->stream_capture_blockers)
        clock_sleep(POLL_INTERVAL);
}

void stream_capture_closed(void)
{
    stream_captures.open--;
    suspend_end();
}

static void put(struct stream_capture *entry)
{
    lock_take(&stream_captures.lock);
    LL_PREPEND(stream_captures.list, entry);
    lock_release(&stream_captures.lock);
}

void stream_capture_add(CUstream stream, bool makes_graph)
{
    struct stream_capture *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct stream_capture){
        .stream = stream, .thread = pthread_self(), .makes_graph = makes_graph};
    if (!state_exiting() && DRIVER(cuStreamGetCtx))
        DRIVER(cuStreamGetCtx)(stream, &entry->context);
    put(entry);
}

struct stream_capture *stream_capture_take(CUstream stream)
{
    struct stream_capture *entry;
    lock_take(&stream_captures.lock);
    LL_FOREACH (stream_captures.list, entry) {
        if (entry->stream == stream &&
            (stream != CU_STREAM_PER_THREAD || pthread_equal(entry->thread, pthread_self())))
            break;
    }
    if (entry)
        LL_DELETE(stream_captures.list, entry);
    lock_release(&stream_captures.lock);
    return entry;
}

bool stream_capture_makes_graph(const struct stream_capture *taken)
{
    return taken->makes_graph;
}

void stream_capture_settle(struct stream_capture *taken, bool still_open)
{
    if (still_open) {
        put(taken);
        return;
    }
    free(taken);
    stream_capture_closed();
}

SLOW bool stream_is_capturing(CUstream stream, bool if_unknown)
{
    CUstreamCaptureStatus status;
    if (state_exiting() || DRIVER(cuStreamIsCapturing)(stream, &status) != CUDA_SUCCESS)
        return if_unknown;
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void stream_captures_end_with(CUcontext handle)
{
    struct stream_capture *entry, *after;
    lock_take(&stream_captures.lock);
    LL_FOREACH_SAFE (stream_captures.list, entry, after) {
        if (entry->context == handle) {
            LL_DELETE(stream_captures.list, entry);
            free(entry);
            stream_capture_closed();
        }
    }
    lock_release(&stream_captures.lock);
}

bool stream_captures_block(struct context *context)
{
    context->stream_capture_blockers++;
    if (!stream_captures.open && !suspend_is_for_safety())
        return true;
    stream_captures_unblock(context);
    return false;
}

void stream_captures_unblock(struct context *context)
{
    context->stream_capture_blockers--;
}

CUstreamCaptureMode stream_capture_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

void stream_capture_restore(CUstreamCaptureMode mode)
{
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
}
