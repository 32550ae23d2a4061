/* The calls that start CUDA, and that create, switch and end contexts. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "base/state.h"
#include "cache/current.h"
#include "cache/footprint.h"
#include "cache/order.h"
#include "driver/nvml.h"
#include "hooks/free.h"
#include "hooks/object.h"
#include "hooks/observer.h"
#include "record/capture_writer.h"
#include "record/ledger.h"

struct forwarding {
    const struct call *call;
    CUresult result;
};

static void forward(void *data)
{
    struct forwarding *forwarding = data;
    forwarding->result = call_forward(forwarding->call);
}

CUresult on_init(const struct call *call)
{
    struct forwarding forwarding = {call, CUDA_SUCCESS};
    if (footprint_is_wanted())
        nvml_start_during(forward, &forwarding);
    else
        forward(&forwarding);
    CUresult result = forwarding.result;
    global_lock();
    capture->init_code = result;
    capture->notes &= ~CAPTURE_NOTE_INIT_FAILED;
    capture->notes |= result ? CAPTURE_NOTE_INIT_FAILED : 0;
    global_unlock();
    return result;
}

CUresult on_context_switch(const struct call *call)
{
    current_context_switched();
    return free_note_context_call(call, call_forward(call));
}

CUresult on_peer_access(const struct call *call)
{
    current_context(); /* it may never allocate */
    order_note_peers();
    return call_forward_retrying(call);
}

CUresult on_context_create(const struct call *call)
{
    struct measurement measurement = footprint_begin(call->frame);
    CUresult result = call_forward_retrying(call);
    current_context_switched();
    struct context *context = result ? NULL : current_context();
    size_t taken = footprint_end(measurement, context);
    if (context) {
        global_lock();
        context->created = true;
        global_unlock();
    }
    if (!result)
        object_record(call, *(uint64_t *)call_pointer(call, 0), taken);
    return result;
}

static bool is_inactive(const struct call *call, int ordinal)
{
    (void)call;
    unsigned flags;
    int active;
    return !state_exiting() && !DRIVER(cuDevicePrimaryCtxGetState)(ordinal, &flags, &active) &&
           !active;
}

CUresult on_primary_retain(const struct call *call)
{
    bool was_active = !is_inactive(call, (CUdevice)call_argument(call, 1));
    CUresult result = call_forward_retrying(call);
    struct context *context =
        result ? NULL : current_context_with(*(CUcontext *)call_pointer(call, 0));
    if (context) /* the runtime's own hold counts as one */
        context->device->retains += was_active && context->device->retains <= 0 ? 2 : 1;
    footprint_meet(call->frame, context);
    return free_note_context_call(call, result);
}

CUresult on_context_flags(const struct call *call)
{
    current_context_check_flags((unsigned)call_argument(call, call->hook->arg));
    return call_forward_retrying(call);
}

/* A context that a call may end, as it was before: afterwards another thread may be given the same
 * handle. */
struct candidate {
    struct context *context;
    uint64_t id;
    int ordinal;
};

typedef bool end_test(const struct call *call, int ordinal);

/* Makes a call that may end the context with that handle, or any primary one for NULL. */
static CUresult forward_ending(const struct call *call, CUcontext handle, end_test *has_ended)
{
    struct candidate candidates[MAX_DEVICES];
    unsigned count = 0, alive = contexts_count();
    global_lock();
    FOR_EACH_CONTEXT (context) {
        bool matches = handle ? context->handle == handle : !context->created;
        if (context->id && matches && count < MAX_DEVICES)
            candidates[count++] =
                (struct candidate){context, context->id, context->device->ordinal};
    }
    ledger_expect_losses(+1);
    global_unlock();
    for (unsigned i = 0; i < count; i++)
        observer_before_context_end(candidates[i].context);
    contexts_lock_exclusive();
    kernels_forget_handles();

    footprint_change_begin(true);
    CUresult result = call_forward(call);
    footprint_change_end();
    /* A fault is reported once more by the call that ends its context. */
    for (unsigned i = 0; i < count && (!result || driver_is_fault(result)); i++) {
        if (!has_ended || has_ended(call, candidates[i].ordinal))
            current_context_ended(candidates[i].context, candidates[i].id);
    }
    contexts_unlock();
    if (contexts_count() < alive)
        footprint_read_now();
    global_lock();
    ledger_expect_losses(-1);
    global_unlock();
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
    struct block *claim = object_claim(call, (uintptr_t)handle);
    CUresult result = forward_ending(call, handle, NULL);
    object_settle(call, claim, result);
    return result;
}

/* It had to be current, and the last detach pops it. */
static bool was_popped(const struct call *call, int ordinal)
{
    (void)ordinal;
    CUcontext current;
    return !state_exiting() && !DRIVER(cuCtxGetCurrent)(&current) &&
           current != call_pointer(call, 0);
}

CUresult on_context_detach(const struct call *call)
{
    look_for_fault(call_pointer(call, 0), -1, false);
    struct block *claim = object_claim(call, call_argument(call, 0));
    CUresult result = forward_ending(call, call_pointer(call, 0), was_popped);
    if (result || state_exiting() || was_popped(call, 0))
        object_settle(call, claim, result);
    else
        object_unclaim(claim);
    return result;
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
    struct block *claim = object_claim(call, call_argument(call, 0));
    CUresult result = forward_ending(call, NULL, is_inactive);
    object_settle(call, claim, result);
    return result;
}
