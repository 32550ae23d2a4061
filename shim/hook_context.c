/* Follows contexts from their first sight to their end. The runtime gets at the primary context by
 * a private route, so a context is also taken up when it is first found current. */
#include "handlers.h"

#include "books.h"
#include "hunt/hunt.h"
#include "kernels.h"
#include "ledger.h"
#include "order.h"
#include "zeroing.h"

static void check_flags(unsigned flags)
{
    /* RDMA libraries set it in place of marking each block that they register. */
    if (flags & CU_CTX_SYNC_MEMOPS)
        order_stop_pool("a context has the flag CU_CTX_SYNC_MEMOPS");
}

static void meet_second_context(void)
{
    order_end_privacy("the program has a second context");
    zeroing_finish();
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
SLOW static struct context *take_up(uint64_t id)
{
    CUcontext handle;
    CUdevice ordinal;
    size_t total;
    unsigned flags;
    int reaches_pageable;
    if (DRIVER(cuCtxGetCurrent)(&handle) || DRIVER(cuCtxGetDevice)(&ordinal) ||
        DRIVER(cuCtxGetFlags)(&flags) || DRIVER(cuDeviceTotalMem_v2)(&total, ordinal) ||
        DRIVER(cuDeviceGetAttribute)(&reaches_pageable, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                                     ordinal) ||
        ordinal < 0 || ordinal >= MAX_DEVICES || !total)
        return NULL;
    if (reaches_pageable)
        order_end_privacy("kernels on device %d can reach pageable host memory", ordinal);
    check_flags(flags);

    FOR_EACH_CONTEXT (earlier) {
        uint64_t earlier_id = earlier->id;
        if (earlier->handle == handle && earlier_id != id)
            end(earlier, earlier_id);
    }
    books_lock();
    struct context *context = context_find(id);
    if (!context)
        context = context_add(id, handle, ordinal, total);
    books_unlock();
    if (contexts_alive > 1)
        meet_second_context();
    return context;
}

/* Asking the driver is a fifth of a pair. Where the hooks are trusted and there is one context to
 * choose from, a thread's answer stands until it switches. */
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
    struct context *trusted = contexts_alive == 1 ? context_find(trusted_id) : NULL;
    if (trusted)
        return trusted;
    uint64_t id = context_id(NULL);
    trusted_id = order.trusts_hooks ? id : 0;
    struct context *context = context_find(id);
    return context || !id ? context : take_up(id);
}

CUresult on_context_create(const struct call *call)
{
    if (contexts_alive)
        meet_second_context();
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

CUresult on_primary_retain(const struct call *call)
{
    CUresult result = on_plain(call);
    struct visit visit;
    if (!result && !order.exiting && context_enter(*(CUcontext *)call_pointer(call, 0), &visit)) {
        trusted_id = 0;
        current_context();
        trusted_id = 0;
        context_leave(&visit);
    }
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
    books_lock();
    ledger_expect_losses(-1);
    books_unlock();
    return result;
}

CUresult on_context_destroy(const struct call *call)
{
    return call_pointer(call, 0) ? forward_ending(call, call_pointer(call, 0), NULL)
                                 : call_forward(call);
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
    return forward_ending(call, call_pointer(call, 0), was_popped);
}

static bool was_named(const struct call *call, int ordinal)
{
    return ordinal == (CUdevice)call_argument(call, 0);
}

CUresult on_primary_reset(const struct call *call)
{
    return forward_ending(call, NULL, was_named);
}

static bool is_inactive(const struct call *call, int ordinal)
{
    (void)call;
    unsigned flags;
    int active;
    return !order.exiting && !DRIVER(cuDevicePrimaryCtxGetState)(ordinal, &flags, &active) &&
           !active;
}

CUresult on_primary_release(const struct call *call)
{
    return forward_ending(call, NULL, is_inactive);
}
