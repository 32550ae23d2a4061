/* cudaMallocAsync has a pool of its own, in the driver. */
#include "hooks/handlers.h"

#include "base/clock.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/current.h"
#include "hooks/alloc.h"
#include "record/stopwatch.h"

#define LEAST_GROWTH_TIME (20 * MICROSECOND) /* a call that the pool can serve takes under 1 */

enum {
    WATCHED_CALLS = 256,
};

/* The pool whose threshold of 0 may have made one of this thread's last calls slow. */
static THREAD_LOCAL struct {
    CUmemoryPool pool;
    unsigned calls_left;
    uint64_t peak;
} watched;

static bool names_a_pool(const struct call *call)
{
    return call->hook->stream == 4;
}

static uint64_t attribute(CUmemoryPool pool, CUmemPool_attribute name)
{
    uint64_t value;
    return state_exiting() || DRIVER(cuMemPoolGetAttribute)(pool, name, &value) ? UINT64_MAX
                                                                                : value;
}

/* With a release threshold of 0, every sync empties the pool. It then grows, but not past its old
 * peak. `before` is what the watched pool had before the call. */
SLOW static void look_for_refill(uint64_t address, uint64_t duration, uint64_t before)
{
    CUmemoryPool pool = NULL;
    if (!state_exiting())
        driver_pointer_attribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address);
    if (!pool || attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD))
        return;
    uint64_t peak = attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), unlimited = UINT64_MAX;
    if (pool == watched.pool && peak <= watched.peak &&
        attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) > before) {
        stopwatch_note_cost(CAPTURE_COST_REFILLS, duration);
        if (settings.options.keep_async && settings.options.pool && !state_exiting())
            DRIVER(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &unlimited);
    }
    watched.pool = pool;
    watched.peak = peak;
    watched.calls_left = WATCHED_CALLS;
}

/* Only a pool that the call is about to use is sure to exist. */
SLOW static uint64_t look_before(const struct call *call)
{
    watched.calls_left--;
    const struct context *context = current_context();
    CUmemoryPool pool = names_a_pool(call) ? call_pointer(call, 2) : NULL;
    if (!pool && context)
        DRIVER(cuDeviceGetMemPool)(&pool, context->device->ordinal);
    return pool == watched.pool ? attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
                                : UINT64_MAX;
}

CUresult on_alloc_async(const struct call *call)
{
    uint64_t before = SELDOM(watched.calls_left) ? look_before(call) : UINT64_MAX;
    CUresult result = call_forward_retrying(call);
    uint64_t address = result ? 0 : *(uint64_t *)call_pointer(call, 0);
    if (!address)
        return result;
    if (call_only_builds_graph(call)) {
        alloc_record_in_graph(address, call_argument(call, 1));
        return result;
    }
    uint64_t duration = stopwatch_elapsed();
    if (SELDOM(duration >= LEAST_GROWTH_TIME))
        look_for_refill(address, duration, before);
    int ordinal = context_ordinal(current_context());
    if (names_a_pool(call) || contexts_count() != 1)
        driver_pointer_attribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    alloc_record_async(call, address, ordinal < 0 ? -1 : ordinal);
    return result;
}
