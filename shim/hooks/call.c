#include "hooks/call.h"

#include "base/state.h"
#include "cache/evict.h"
#include "cache/suspend.h"
#include "exit/teardown.h"
#include "hooks/observer.h"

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

bool call_did_free(CUresult result)
{
    return !result || result == CUDA_ERROR_DEINITIALIZED || driver_is_fault(result) ||
           state_exiting();
}
