/* Follows contexts from their first sight to their end. The runtime gets at the primary context by
 * a private route, so a context is also taken up when it is first found current. */
#include "handlers.h"

#include "books.h"
#include "hunt/hunt.h"
#include "kernels.h"
#include "ledger.h"
#include "order.h"

static void check_flags(unsigned flags)
{
    /* RDMA libraries set it in place of marking each block that they register. */
    if (flags & CU_CTX_SYNC_MEMOPS)
        order_stop_pool("a context has the flag CU_CTX_SYNC_MEMOPS");
}

static void end(struct context *context, uint64_t id)
{
    CUcontext handle = context->handle;
    books_lock();
    bool ends = id && context->id == id;
    if (ends)
        context_end(context, order.exiting);
    books_unlock();
    if (ends) {
        captures_end_with(handle);
        kernels_forget_handles();
    }
}

/* The context is current. */
static struct context *take_up(uint64_t id, CUdevice ordinal)
{
    CUcontext handle;
    unsigned flags;
    struct device_facts facts = {.ordinal = ordinal};
    if (DRIVER(cuCtxGetCurrent)(&handle) || DRIVER(cuCtxGetFlags)(&flags) ||
        DRIVER(cuDeviceTotalMem_v2)(&facts.total, ordinal) || !facts.total ||
        DRIVER(cuDeviceGetAttribute)(&facts.integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, ordinal) ||
        DRIVER(cuDeviceGetAttribute)(&facts.frees_async, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                     ordinal))
        return NULL;
    check_flags(flags);

    FOR_EACH_CONTEXT (earlier) {
        uint64_t earlier_id = earlier->id;
        if (earlier->handle == handle && earlier_id != id)
            end(earlier, earlier_id);
    }
    books_lock();
    struct context *context = context_find(id);
    if (!context)
        context = context_add(id, handle, &facts);
    books_unlock();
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
        context = take_up(id, ordinal);
        context_leave(&visit);
    }
    DRIVER(cuDevicePrimaryCtxRelease_v2)(ordinal);
    return context;
}

SLOW static struct context *meet(uint64_t id)
{
    static THREAD_LOCAL uint64_t green_id, primary_id; /* the last that this thread met */
    struct context *context = id == green_id ? context_find(primary_id) : NULL;
    CUdevice ordinal;
    CUgreenCtx green = NULL;
    if (context || DRIVER(cuCtxGetDevice)(&ordinal) || !context_device(ordinal) ||
        (DRIVER(cuStreamGetGreenCtx) && DRIVER(cuStreamGetGreenCtx)(CU_STREAM_LEGACY, &green)))
        return context;
    if (!green)
        return take_up(id, ordinal);
    context = primary_of(ordinal);
    green_id = id;
    primary_id = context ? context->id : 0;
    return context;
}

static struct context *ask_for_context(void)
{
    uint64_t id = context_id(NULL);
    struct context *context = context_find(id);
    return context || !id ? context : meet(id);
}

/* cuCtxGetId costs 20% of an allocation and its free behind a barrier. So in that mode, with one
 * context to choose from, a thread's answer stands until it switches. */
static THREAD_LOCAL uint64_t trusted_id;

CUresult on_context_switch(const struct call *call)
{
    trusted_id = 0;
    return call_forward(call);
}

struct context *current_context(void)
{
    if (order.exiting)
        return NULL;
    struct context *context = contexts_alive == 1 ? context_find(trusted_id) : NULL;
    if (context)
        return context;
    context = ask_for_context();
    trusted_id = context && order.barriers ? context->id : 0;
    return context;
}

static struct context *context_with(CUcontext handle)
{
    struct visit visit;
    if (order.exiting || !context_enter(handle, &visit))
        return NULL;
    struct context *context = ask_for_context();
    context_leave(&visit);
    return context;
}

struct context *stream_context(CUstream stream)
{
    CUcontext handle;
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return current_context();
    return order.exiting || DRIVER(cuStreamGetCtx)(stream, &handle) ? NULL : context_with(handle);
}

CUresult on_peer_access(const struct call *call)
{
    current_context(); /* it may never allocate */
    order_note_peers();
    return on_plain(call);
}

CUresult on_context_create(const struct call *call)
{
    CUresult result = on_plain(call);
    trusted_id = 0;
    struct context *context = result ? NULL : current_context();
    if (context) {
        books_lock();
        context->created = true;
        books_unlock();
    }
    return result;
}

static bool is_inactive(const struct call *call, int ordinal)
{
    (void)call;
    unsigned flags;
    int active;
    return !order.exiting && !DRIVER(cuDevicePrimaryCtxGetState)(ordinal, &flags, &active) &&
           !active;
}

CUresult on_primary_retain(const struct call *call)
{
    bool was_active = !is_inactive(call, (CUdevice)call_argument(call, 1));
    CUresult result = on_plain(call);
    struct context *context = result ? NULL : context_with(*(CUcontext *)call_pointer(call, 0));
    if (context) /* the runtime's own hold counts as one */
        context->device->retains += was_active && context->device->retains <= 0 ? 2 : 1;
    return result;
}

CUresult on_context_flags(const struct call *call)
{
    check_flags((unsigned)call_argument(call, call_index(call)));
    return on_plain(call);
}

/* A context that a call may end, as it was before: afterwards another thread may be given the same
 * handle. */
struct suspect {
    struct context *context;
    uint64_t id;
    int ordinal;
};

typedef bool verdict(const struct call *call, int ordinal);

/* Suspects the context with that handle, or every primary one for NULL, and makes the call. */
static CUresult forward_ending(const struct call *call, CUcontext handle, verdict *has_ended)
{
    struct suspect suspects[MAX_DEVICES];
    unsigned count = 0;
    books_lock();
    FOR_EACH_CONTEXT (context) {
        bool matches = handle ? context->handle == handle : !context->created;
        if (context->id && matches && count < MAX_DEVICES)
            suspects[count++] = (struct suspect){context, context->id, context->device->ordinal};
    }
    ledger_expect_losses(+1);
    books_unlock();
    for (unsigned i = 0; i < count; i++)
        hunt_before_context_end(suspects[i].context);
    order_before_context_end();
    kernels_forget_handles();

    CUresult result = call_forward(call);
    /* A fault is reported once more by the call that ends its context. */
    for (unsigned i = 0; i < count && (!result || driver_is_fault(result)); i++) {
        if (!has_ended || has_ended(call, suspects[i].ordinal))
            end(suspects[i].context, suspects[i].id);
    }
    order_release_contexts();
    books_lock();
    ledger_expect_losses(-1);
    books_unlock();
    return result;
}

/* A context's end waits for its kernels, and says nothing if one of them faults. */
static void look_for_fault(CUcontext handle, int ordinal, bool certain_to_end)
{
    FOR_EACH_CONTEXT (context) {
        if (context->id && (handle ? context->handle == handle
                                   : !context->created && context->device->ordinal == ordinal))
            order_look_for_fault(context, certain_to_end);
    }
}

CUresult on_context_destroy(const struct call *call)
{
    CUcontext handle = call_pointer(call, 0);
    if (!handle)
        return call_forward(call);
    look_for_fault(handle, -1, true);
    return forward_ending(call, handle, NULL);
}

/* It had to be current, and the last detach pops it. */
static bool was_popped(const struct call *call, int ordinal)
{
    (void)ordinal;
    CUcontext current;
    return !order.exiting && !DRIVER(cuCtxGetCurrent)(&current) && current != call_pointer(call, 0);
}

CUresult on_context_detach(const struct call *call)
{
    look_for_fault(call_pointer(call, 0), -1, false);
    return forward_ending(call, call_pointer(call, 0), was_popped);
}

static bool was_named(const struct call *call, int ordinal)
{
    return ordinal == (CUdevice)call_argument(call, 0);
}

CUresult on_primary_reset(const struct call *call)
{
    look_for_fault(NULL, (CUdevice)call_argument(call, 0), true);
    return forward_ending(call, NULL, was_named);
}

CUresult on_primary_release(const struct call *call)
{
    struct device *device = context_device((CUdevice)call_argument(call, 0));
    if (device && --device->retains <= 0)
        look_for_fault(NULL, (CUdevice)call_argument(call, 0), false);
    return forward_ending(call, NULL, is_inactive);
}

CUresult on_green_destroy(const struct call *call)
{
    return forward_ending(call, NULL, is_inactive);
}
