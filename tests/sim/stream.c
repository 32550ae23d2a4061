/* Streams and events. Their records are never freed, so that a late use is caught. */
#include "model.h"

struct CUevent_st {
    struct owner owner;
    uint64_t job;
    CUevent next;
};

static CUstream streams;
static CUevent events;

CUstream stream_new(bool blocking)
{
    CUstream stream = zeroed(sizeof *stream);
    *stream = (struct CUstream_st){.owner = owner_now(), .blocking = blocking, .next = streams};
    return streams = stream;
}

CUstream stream_of(CUstream handle)
{
    static _Thread_local CUstream per_thread;
    if (handle == CU_STREAM_PER_THREAD || (!handle && twin_name)) {
        if (!per_thread || per_thread->owner.id != current()->id)
            per_thread = stream_new(true);
        return per_thread;
    }
    if (!handle || handle == CU_STREAM_LEGACY)
        return current()->legacy ? current()->legacy : (current()->legacy = stream_new(true));
    owner_context(handle->owner);
    if (handle->destroyed)
        misuse("a destroyed stream was used");
    return handle;
}

CUresult stream_submit(CUstream handle, struct task task)
{
    context_await_frees();
    CUstream stream = stream_of(handle);
    if (stream->capture)
        return capture_add(stream->capture, task);
    work_add(stream, task, 0);
    return CUDA_SUCCESS;
}

static CUresult query(struct owner owner, uint64_t job)
{
    CUcontext context = owner_context(owner);
    return work_poll(job) ? context->fault : CUDA_ERROR_NOT_READY;
}

static CUresult synchronize(struct owner owner, uint64_t job)
{
    CUcontext context = owner_context(owner);
    work_finish(job);
    return context->fault;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    ENTER(HEALTHY);
    memory_take_hidden_need(current()->device); /* a need too large is left for a launch */
    *phStream = stream_new(!(Flags & CU_STREAM_NON_BLOCKING));
    (*phStream)->green = current_green();
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream hStream, CUgreenCtx *phCtx)
{
    ENTER(CONTEXT);
    *phCtx =
        (CUgreenCtx)(hStream == CU_STREAM_LEGACY ? current_green() : stream_of(hStream)->green);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    ENTER(CONTEXT);
    capture_drop(stream_of(hStream));
    hStream->destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    ENTER(CONTEXT);
    if (hStream > CU_STREAM_PER_THREAD && !hStream->owner.context)
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream = stream_of(hStream);
    *pctx = stream->green ? stream->green : stream->owner.context;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream)
{
    ENTER(HEALTHY | UNSAFE);
    return query(stream_of(hStream)->owner, stream_of(hStream)->last);
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    ENTER(HEALTHY | UNSAFE);
    CUstream stream = stream_of(hStream);
    TRY(synchronize(stream->owner, stream->last));
    alloc_release_freed(stream->owner.context, stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    ENTER(HEALTHY);
    REQUIRE(!Flags);
    owner_context(hEvent->owner);
    work_add(stream_of(hStream), (struct task){0}, hEvent->job);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    ENTER(HEALTHY);
    while (sim.copying)
        call_pause();
    (void)Flags;
    *phEvent = zeroed(sizeof **phEvent);
    **phEvent = (struct CUevent_st){.owner = owner_now(), .next = events};
    events = *phEvent;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    ENTER(ANY_TIME);
    owner_context(hEvent->owner);
    hEvent->owner.id = UINT64_MAX;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    ENTER(HEALTHY);
    if (owner_context(hEvent->owner) != stream_of(hStream)->owner.context)
        return CUDA_ERROR_INVALID_HANDLE;
    hEvent->job = work_add(stream_of(hStream), (struct task){0}, 0);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    ENTER(UNSAFE);
    return query(hEvent->owner, hEvent->job);
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    ENTER(UNSAFE);
    return synchronize(hEvent->owner, hEvent->job);
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    ENTER(UNSAFE);
    *pMilliseconds = 0;
    TRY(query(hStart->owner, hStart->job));
    return query(hEnd->owner, hEnd->job);
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    ENTER(ANY_TIME);
    TRY(context_check(hCtx, HEALTHY));
    TRY(capture_check_context(hCtx));
    if (owner_context(hEvent->owner) != hCtx)
        return CUDA_ERROR_INVALID_HANDLE;
    hEvent->job = work_mark_context(hCtx);
    return CUDA_SUCCESS;
}

CUresult cuCtxWaitEvent(CUcontext hCtx, CUevent hEvent)
{
    ENTER(ANY_TIME);
    TRY(context_check(hCtx, HEALTHY));
    TRY(capture_check_context(hCtx));
    owner_context(hEvent->owner);
    struct CUstream_st nowhere = {.owner = {hCtx, hCtx->id}};
    hCtx->barrier = work_add(&nowhere, (struct task){0}, hEvent->job);
    return CUDA_SUCCESS;
}
