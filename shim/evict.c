/* cuMemFree would wait for all work of the context, and hold up every launch meanwhile.
 * cuMemFreeAsync takes the same blocks, and the driver releases them when their stream is
 * synchronized. On the library's own stream that waits for none of the program's work.
 *
 * Pinned memory has no such call, and neither have some devices. Their blocks go back only while
 * the context is idle, or when an allocation would fail without them. */
#include "evict.h"

#include "books.h"
#include "cache.h"
#include "capture.h"
#include "clock.h"
#include "ledger.h"
#include "order.h"

#include <assert.h>

enum {
    BLOCKS_PER_BATCH = 16, /* their release holds the driver's lock, and so up the launches */
};

struct pool_eviction evict_due(void)
{
    return (struct pool_eviction){cache_ticks, order.stopped};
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
    CUresult result = context->fence.in_use
                          ? DRIVER(cuStreamWaitEvent)(stream, context->fence.event, 0)
                          : CUDA_SUCCESS;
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
    struct device *device = context->device;
    books_lock();
    struct pool_block *batch = pool_evict(pool, eviction, stream ? BLOCKS_PER_BATCH : 1);
    device->in_transit++;
    books_unlock();

    bool all_taken = batch;
    CUstreamCaptureMode mode = context_relax();
    for (struct pool_block *memory = batch, *next; memory; memory = next) {
        next = memory->next;
        memory->next = NULL;
        bool taken = !order.exiting &&
                     !context_note_result(give_back(context, pool, memory->address, stream));
        all_taken &= taken;
        books_lock();
        context->releasing |= taken && stream;
        if (taken)
            ledger_drop(block_of(memory));
        else
            cache_put(memory, false);
        books_unlock();
    }
    context_unrelax(mode);

    books_lock();
    device->in_transit--;
    books_unlock();
    return all_taken;
}

static CUstream stream_for(struct context *context, const struct pool *pool)
{
    bool async = cache_is_device_pool(context, pool) && context->device->frees_async;
    return async ? order_stream(context) : NULL;
}

bool evict_some(struct context *context, struct pool *pool)
{
    books_lock();
    struct pool_eviction eviction = evict_due();
    bool due = pool_has_victims(pool, eviction);
    books_unlock();
    if (!due || order.exiting)
        return false;
    CUstream stream = stream_for(context, pool);
    if (stream)
        return evict_batch(context, pool, eviction, stream);

    /* Pinned memory is mapped in every context, as is a peer's, so its free may wait for all. */
    if (!cache_close_gate_if_idle(context, order.peers || !cache_is_device_pool(context, pool)))
        return false;
    bool evicted = evict_batch(context, pool, eviction, NULL);
    gate_open();
    return evicted;
}

bool evict_finish(struct context *context, bool wait)
{
    struct device *device = context->device;
    books_lock();
    bool releasing = context->releasing;
    context->releasing = false;
    device->in_transit += releasing;
    books_unlock();
    if (!releasing)
        return true;

    CUstreamCaptureMode mode = context_relax();
    CUresult result = wait ? CUDA_SUCCESS : DRIVER(cuStreamQuery)(context->fence.stream);
    if (!result)
        result = DRIVER(cuStreamSynchronize)(context->fence.stream);
    context_unrelax(mode);
    context_note_result(result);

    books_lock();
    context->releasing |= result != CUDA_SUCCESS;
    device->in_transit--;
    books_unlock();
    return !result;
}

size_t evict_measure(struct device *device)
{
    size_t free, total;
    if (context_note_result(DRIVER(cuMemGetInfo_v2)(&free, &total)) != CUDA_SUCCESS)
        return SIZE_MAX;
    books_lock();
    size_t available = device->budget.held + free, reserve = total / POOL_RESERVE_SHARE;
    device->budget.held_limit = available > reserve ? available - reserve : 0;
    books_unlock();
    return total - free;
}

bool evict_could_supply(const struct device *device, size_t size)
{
    books_lock();
    const struct pool_budget *budget = &device->budget;
    size_t spare = budget->releasable + budget->held - budget->live, free, total;
    bool more_on_its_way = device->in_transit || device->frees;
    FOR_EACH_CONTEXT (context)
        more_on_its_way |= context->id && context->releasing;
    books_unlock();
    return more_on_its_way || order.exiting || DRIVER(cuMemGetInfo_v2)(&free, &total) ||
           size <= free + spare;
}

static bool is_on(const struct context *context, int ordinal)
{
    return context->id && (ordinal == ANY_DEVICE || context->device->ordinal == ordinal);
}

bool evict_has_work(int ordinal)
{
    assert(books_held());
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
        books_lock();
        bool any = device->in_transit || (with_frees && device->frees);
        books_unlock();
        if (!any)
            return;
    }
}

void evict_all(int ordinal, bool pinned)
{
    books_lock();
    capture->totals.cache_flushes += evict_has_work(ordinal);
    books_unlock();
    CUdevice current = ANY_DEVICE;
    if (order.exiting || !order_hold_contexts(true))
        return;
    DRIVER(cuCtxGetDevice)(&current);
    FOR_EACH_CONTEXT (context) {
        struct visit visit;
        if (order.exiting || !is_on(context, ordinal) || !context_visit(context, &visit))
            continue;
        /* Another thread may have blocks in hand to clear them, and then again to evict them. */
        for (int round = 0; round < 3; round++) {
            await_transit(context->device, context->device->ordinal == current);
            empty_context(context, pinned);
        }
        context_leave(&visit);
    }
    order_release_contexts();
}
