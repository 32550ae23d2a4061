/* Stream capture, with the calls that destroy one, and the graphs that it makes. */
#include "model.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    GRAPH_TASKS = 64,
};

struct CUgraph_st {
    unsigned count;
    struct task tasks[GRAPH_TASKS];
};

struct capture {
    CUstream stream;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalid;
    struct CUgraph_st graph;
    struct capture *next;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool bars_this_thread(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == thread_mode;
}

/* Destroys the captures of a context, or with NULL those that bar this thread. */
static CUresult invalidate(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        if (context ? capture->stream->owner.context == context : bars_this_thread(capture)) {
            capture->invalid = true;
            result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return result;
}

CUresult capture_check_unsafe(void)
{
    return invalidate(NULL);
}

CUresult capture_check_context(CUcontext context)
{
    return invalidate(context);
}

CUresult capture_add(struct capture *capture, struct task task)
{
    if (capture->invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (capture->graph.count == GRAPH_TASKS)
        misuse("a graph is too long");
    capture->graph.tasks[capture->graph.count++] = task;
    return CUDA_SUCCESS;
}

void capture_drop(CUstream stream)
{
    struct capture **link = &captures;
    while (*link && *link != stream->capture)
        link = &(*link)->next;
    if (*link)
        *link = stream->capture->next;
    free(stream->capture);
    stream->capture = NULL;
}

void capture_end_context(CUcontext context)
{
    for (struct capture *capture = captures, *next; capture; capture = next) {
        next = capture->next;
        if (capture->stream->owner.context == context)
            capture_drop(capture->stream);
    }
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    TRY(call_check(__func__));
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    ENTER(HEALTHY);
    context_await_frees();
    CUstream stream = stream_of(hStream);
    if (stream == current()->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = zeroed(sizeof *stream->capture);
    *stream->capture = (struct capture){.stream = stream, .mode = mode, .thread = pthread_self()};
    LL_PREPEND(captures, stream->capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    ENTER(CONTEXT);
    const struct capture *capture = stream_of(hStream)->capture;
    *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture)
        *captureStatus = capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

static CUgraph copy_of(const struct CUgraph_st *graph)
{
    CUgraph copy = zeroed(sizeof *copy);
    *copy = *graph;
    return copy;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    ENTER(CONTEXT);
    CUstream stream = stream_of(hStream);
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    *phGraph = stream->capture->invalid ? NULL : copy_of(&stream->capture->graph);
    capture_drop(stream);
    return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned flags)
{
    ENTER(ANY_TIME);
    REQUIRE(!flags);
    *phGraph = zeroed(sizeof **phGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
    ENTER(HEALTHY);
    REQUIRE(!flags);
    TRY(memory_take_hidden_need(current()->device));
    *phGraphExec = (CUgraphExec)copy_of(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    ENTER(HEALTHY);
    const struct CUgraph_st *graph = (CUgraph)hGraphExec;
    last_call.name = twin_name ? twin_name : __func__;
    memory_take_hidden_need(current()->device);
    for (unsigned i = 0; i < graph->count; i++)
        TRY(stream_submit(hStream, graph->tasks[i]));
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    ENTER(ANY_TIME);
    free(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    ENTER(ANY_TIME);
    free(hGraphExec);
    return CUDA_SUCCESS;
}
