#include "cache/current.h"

#include "base/lock.h"
#include "base/state.h"
#include "cache/order.h"
#include "cache/stream_capture.h"
#include "cache/suspend.h"
#include "record/kernels.h"

void current_context_check_flags(unsigned flags)
{
    /* RDMA libraries set it in place of marking each block that they register. */
    if (flags & CU_CTX_SYNC_MEMOPS)
        suspend_for_good("a context has the flag CU_CTX_SYNC_MEMOPS");
}

void current_context_ended(struct context *context, uint64_t id)
{
    CUcontext handle = context->handle;
    global_lock();
    bool ends = id && context->id == id;
    if (ends)
        context_end(context, state_exiting());
    global_unlock();
    if (ends) {
        stream_captures_end_with(handle);
        kernels_forget_handles();
    }
}

static struct context *add_current(uint64_t id, CUdevice ordinal)
{
    CUcontext handle;
    unsigned flags;
    struct device_facts facts = {.ordinal = ordinal};
    if (DRIVER(cuCtxGetCurrent)(&handle) || DRIVER(cuCtxGetFlags)(&flags) ||
        DRIVER(cuDeviceTotalMem_v2)(&facts.total, ordinal) || !facts.total ||
        DRIVER(cuDeviceGetAttribute)(&facts.integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal) ||
        DRIVER(cuDeviceGetAttribute)(
            &facts.reads_host, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
            ordinal) ||
        DRIVER(cuDeviceGetAttribute)(&facts.frees_async, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                     ordinal))
        return NULL;
    current_context_check_flags(flags);

    FOR_EACH_CONTEXT (earlier) {
        uint64_t earlier_id = earlier->id;
        if (earlier->handle == handle && earlier_id != id)
            current_context_ended(earlier, earlier_id);
    }
    global_lock();
    struct context *context = context_find(id);
    if (!context)
        context = context_add(id, handle, &facts);
    global_unlock();
    return context;
}

/* A green context holds its primary one, so this neither starts nor ends that. */
static struct context *primary_of(CUdevice ordinal)
{
    CUcontext handle;
    struct visit visit;
    if (DRIVER(cuDevicePrimaryCtxRetain)(&handle, ordinal))
        return NULL;
    uint64_t id = context_id(handle);
    struct context *context = context_find(id);
    if (id && !context && context_enter(handle, &visit)) {
        context = add_current(id, ordinal);
        context_leave(&visit);
    }
    DRIVER(cuDevicePrimaryCtxRelease_v2)(ordinal);
    return context;
}

SLOW static struct context *find_unlisted(uint64_t id)
{
    static THREAD_LOCAL uint64_t green_id, primary_id; /* the last pair that this thread saw */
    struct context *context = id == green_id ? context_find(primary_id) : NULL;
    CUdevice ordinal;
    CUgreenCtx green = NULL;
    if (context || DRIVER(cuCtxGetDevice)(&ordinal) || !context_device(ordinal) ||
        (DRIVER(cuStreamGetGreenCtx) && DRIVER(cuStreamGetGreenCtx)(CU_STREAM_LEGACY, &green)))
        return context;
    if (!green)
        return add_current(id, ordinal);
    context = primary_of(ordinal);
    green_id = id;
    primary_id = context ? context->id : 0;
    return context;
}

static struct context *ask_for_context(void)
{
    uint64_t id = context_id(NULL);
    struct context *context = context_find(id);
    return context || !id ? context : find_unlisted(id);
}

/* cuCtxGetId costs 20% of an allocation and its free behind a barrier. So in that mode, with one
 * context to choose from, a thread's answer stands until it switches. */
static THREAD_LOCAL uint64_t trusted_id;

void current_context_switched(void)
{
    trusted_id = 0;
}

struct context *current_context(void)
{
    if (state_exiting())
        return NULL;
    struct context *context = contexts_count() == 1 ? context_find(trusted_id) : NULL;
    if (context)
        return context;
    context = ask_for_context();
    trusted_id = context && order_uses_barriers() ? context->id : 0;
    return context;
}

struct context *current_context_with(CUcontext handle)
{
    struct visit visit;
    if (state_exiting() || !context_enter(handle, &visit))
        return NULL;
    struct context *context = ask_for_context();
    context_leave(&visit);
    return context;
}

struct context *current_context_of_stream(CUstream stream)
{
    CUcontext handle;
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return current_context();
    return state_exiting() || DRIVER(cuStreamGetCtx)(stream, &handle)
               ? NULL
               : current_context_with(handle);
}
