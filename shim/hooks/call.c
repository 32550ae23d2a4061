#include "hooks/call.h"

#include "base/state.h"
#include "cache/current.h"
#include "cache/evict.h"
#include "cache/footprint.h"
#include "cache/suspend.h"
#include "exit/teardown.h"
#include "hooks/observer.h"
#include "record/stopwatch.h"

__attribute__((noinline)) CUresult call_invoke_changing(const struct call *call)
{
    if (!(call->hook->flags & FREES) && footprint_is_wanted())
        footprint_meet(call->frame, current_context());
    stopwatch_note_driver(call->hook->kind);
    footprint_change_begin(call->hook->flags & FREES);
    CUresult result = call_invoke(call->function, call);
    footprint_change_end();
    return result;
}

SLOW CUresult call_retry(const struct call *call, int ordinal)
{
    if (state_exiting() && !state_exits_here())
        return CUDA_ERROR_OUT_OF_MEMORY;

    suspend_begin();
    if (state_exits_here())
        state_set_exiting(false); /* this thread has just seen the driver alive */
    observer_release_memory();
    evict_all(ordinal, call->hook->flags & PINS);
    if (state_exits_here())
        teardown_stop_own_calls();
    CUresult result = call_forward(call);
    suspend_end();
    return result;
}

CUresult call_forward_retrying(const struct call *call)
{
    CUresult result = call_forward(call);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? call_retry(call, ANY_DEVICE) : result;
}

CUresult call_forward_measured(const struct call *call, bool measured, size_t *taken)
{
    struct measurement measurement =
        measured ? footprint_begin(call->frame) : (struct measurement){0};
    CUresult result = call_forward_retrying(call);
    *taken = footprint_end(measurement, NULL);
    return result;
}

bool call_did_free(CUresult result)
{
    return !result || result == CUDA_ERROR_DEINITIALIZED || driver_is_fault(result) ||
           state_exiting();
}
