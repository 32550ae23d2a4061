/* cuMemFree would wait for all work of the context, and hold up every launch meanwhile.
 * cuMemFreeAsync takes the same blocks, and the driver releases them when their stream is
 * synchronized. On the library's own stream that waits for none of the program's work.
 *
 * Pinned memory has no such call, and neither have some devices. Their blocks go back only while
 * the context is idle, or when an allocation would fail without them. */
#include "cache/evict.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/sizes.h"
#include "base/state.h"
#include "cache/cache.h"
#include "cache/footprint.h"
#include "cache/order.h"
#include "cache/stream_capture.h"
#include "cache/submit_lock.h"
#include "cache/suspend.h"
#include "record/capture_writer.h"
#include "record/ledger.h"

#include <assert.h>

enum {
    BLOCKS_PER_BATCH = 16, /* their release holds the driver's lock, which delays launches */
};

struct pool_eviction evict_due(void)
{
    return (struct pool_eviction){cache_now(), suspend_is_for_good()};
}

/* `stream` is NULL for a real free. */
static CUresult give_back(struct context *context, const struct pool *pool, uint64_t address,
                          CUstream stream)
{
    if (!cache_is_device_pool(context, pool))
        return DRIVER(cuMemFreeHost)((void *)address);
    if (!stream)
        return DRIVER(cuMemFree_v2)(address);
    /* With barriers, the block may be in use until the latest one. */
    CUresult result = order_stream_after_barriers(context);
    if (!result)
        result = DRIVER(cuMemFreeAsync)(address, stream);
    if (result && !driver_is_fault(result))
        context->device->frees_async = false;
    return result;
}

/* A block that the driver does not take stays in the cache, out of use, for the next eviction. */
static bool evict_batch(struct context *context, struct pool *pool, struct pool_eviction eviction,
                        CUstream stream)
{
    assert(lock_held(LOCK_CONTEXTS));
    struct device *device = context->device;
    global_lock();
    struct pool_block *batch = pool_evict(pool, eviction, stream ? BLOCKS_PER_BATCH : 1);
    cache_count_transit(device, +1);
    global_unlock();

    bool all_taken = batch;
    footprint_change_begin(true);
    CUstreamCaptureMode mode = stream_capture_relax();
    for (struct pool_block *memory = batch, *next; memory; memory = next) {
        next = memory->next;
        memory->next = NULL;
        bool taken = !state_exiting() &&
                     !context_note_result(give_back(context, pool, memory->address, stream));
        all_taken &= taken;
        global_lock();
        context->releasing |= taken && stream;
        if (taken)
            ledger_drop(block_of(memory));
        else
            cache_put_back(memory, false);
        global_unlock();
    }
    stream_capture_restore(mode);
    footprint_change_end();

    global_lock();
    cache_count_transit(device, -1);
    global_unlock();
    return all_taken;
}

static CUstream stream_for(struct context *context, const struct pool *pool)
{
    bool async = cache_is_device_pool(context, pool) && context->device->frees_async;
    return async ? order_stream(context) : NULL;
}

bool evict_some(struct context *context, struct pool *pool)
{
    global_lock();
    struct pool_eviction eviction = evict_due();
    bool due = pool_has_victims(pool, eviction);
    global_unlock();
    if (!due || state_exiting())
        return false;
    CUstream stream = stream_for(context, pool);
    if (stream)
        return evict_batch(context, pool, eviction, stream);

    /* Pinned memory is mapped in every context, as is a peer's, so its free may wait for all. */
    if (!order_lock_submits_if_idle(context,
                                    order_has_peers() || !cache_is_device_pool(context, pool)))
        return false;
    bool evicted = evict_batch(context, pool, eviction, NULL);
    submit_unlock_exclusive();
    return evicted;
}

bool evict_finish(struct context *context, bool wait)
{
    assert(lock_held(LOCK_CONTEXTS));
    struct device *device = context->device;
    global_lock();
    bool releasing = context->releasing;
    context->releasing = false;
    cache_count_transit(device, releasing);
    global_unlock();
    if (!releasing)
        return true;

    CUstream stream = order_stream(context);
    footprint_change_begin(false);
    CUstreamCaptureMode mode = stream_capture_relax();
    CUresult result = wait ? CUDA_SUCCESS : DRIVER(cuStreamQuery)(stream);
    if (!result)
        result = DRIVER(cuStreamSynchronize)(stream);
    stream_capture_restore(mode);
    footprint_change_end();
    context_note_result(result);

    global_lock();
    context->releasing |= result != CUDA_SUCCESS;
    cache_count_transit(device, -1);
    global_unlock();
    return !result;
}

size_t evict_measure(struct device *device)
{
    size_t free, total;
    if (context_note_result(DRIVER(cuMemGetInfo_v2)(&free, &total)) != CUDA_SUCCESS)
        return SIZE_MAX;
    device->measured_at = clock_now();
    global_lock();
    size_t available = device->budget.held + free, reserve = total / POOL_RESERVE_SHARE;
    device->budget.held_limit = excess(available, reserve);
    global_unlock();
    return total - free;
}

bool evict_could_supply(const struct device *device, size_t size)
{
    global_lock();
    const struct pool_budget *budget = &device->budget;
    size_t spare = budget->releasable + budget->held - budget->live, free, total;
    bool more_on_its_way = device->in_transit || device->frees;
    FOR_EACH_CONTEXT (context)
        more_on_its_way |= context->id && context->releasing;
    global_unlock();
    return more_on_its_way || state_exiting() || DRIVER(cuMemGetInfo_v2)(&free, &total) ||
           size <= free + spare;
}

static bool is_on(const struct context *context, int ordinal)
{
    return context->id && (ordinal == ANY_DEVICE || context->device->ordinal == ordinal);
}

bool evict_has_work(int ordinal)
{
    assert(lock_held(LOCK_GLOBAL));
    bool any = false;
    FOR_EACH_CONTEXT (context) {
        if (!is_on(context, ordinal))
            continue;
        any |= context->releasing || context->device->in_transit || context->device->frees;
        for (int i = 0; i < CONTEXT_POOLS; i++)
            any |= pool_has_victims(&context->pools[i], (struct pool_eviction){.everything = true});
    }
    return any;
}

static void empty_context(struct context *context, bool pinned)
{
    struct pool_eviction eviction = {.everything = true};
    for (int i = 0; i < (pinned || context->device->integrated ? CONTEXT_POOLS : 1); i++) {
        struct pool *pool = &context->pools[i];
        CUstream stream = stream_for(context, pool);
        while (stream && evict_batch(context, pool, eviction, stream))
            continue;
        while (!stream_for(context, pool) && evict_batch(context, pool, eviction, NULL))
            continue;
    }
    evict_finish(context, true);
}

/* The driver's allocation would wait for another thread's free too, but only on its own device. */
static void await_transit(const struct device *device, bool with_frees)
{
    for (;; clock_sleep(100 * MICROSECOND)) {
        global_lock();
        bool any = device->in_transit || (with_frees && device->frees);
        global_unlock();
        if (!any)
            return;
    }
}

void evict_all(int ordinal, bool pinned)
{
    global_lock();
    capture->totals.cache_flushes += evict_has_work(ordinal);
    global_unlock();
    CUdevice current = ANY_DEVICE;
    if (state_exiting())
        return;
    contexts_lock_shared();
    DRIVER(cuCtxGetDevice)(&current);
    FOR_EACH_CONTEXT (context) {
        struct visit visit;
        if (state_exiting() || !is_on(context, ordinal) || !context_visit(context, &visit))
            continue;
        /* Another thread may take blocks out twice: to clear them, and then to evict them. */
        for (int round = 0; round < 3; round++) {
            await_transit(context->device, context->device->ordinal == current);
            empty_context(context, pinned);
        }
        context_leave(&visit);
    }
    contexts_unlock();
}
