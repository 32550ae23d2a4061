/* A free has waited, so its block is idle and can be cleared on the library's own stream while the
 * program goes on. Nothing waits for that: the block is clean once the next free has waited, or a
 * query finds the stream idle. */
#include "cache/cache.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/settings.h"
#include "cache/clear.h"
#include "cache/order.h"
#include "cache/stream_capture.h"
#include "cache/submit_lock.h"
#include "cache/suspend.h"
#include "record/ledger.h"
#include "record/stopwatch.h"

#include <assert.h>

enum {
    CLEARINGS_WORTH_A_LOAD = 32, /* loading the kernel takes as long as that many memsets */
};

/* Under the global lock. */
static struct {
    uint16_t now, last_free;
} ticks;

bool cache_serves(const struct context *context)
{
    return !suspend_is_on() && !context->faulted;
}

uint16_t cache_now(void)
{
    assert(lock_held(LOCK_GLOBAL));
    return ticks.now;
}

void cache_tick(void)
{
    ticks.now = cache_now() + 1;
}

uint16_t cache_ticks_since_free(void)
{
    return cache_now() - ticks.last_free;
}

void cache_count_transit(struct device *device, int change)
{
    assert(lock_held(LOCK_GLOBAL));
    device->in_transit += change;
}

void cache_put_back(struct pool_block *batch, bool safe)
{
    assert(lock_held(LOCK_GLOBAL));
    for (struct pool_block *memory = batch, *next; memory; memory = next) {
        next = memory->next;
        memory->reusable &= safe;
        if (memory->pool)
            pool_put(memory);
        else
            ledger_drop(block_of(memory)); /* its context ended meanwhile */
    }
}

void cache_put_freed(struct pool_block *block, bool safe)
{
    block->next = NULL;
    block->freed_at = ticks.last_free = cache_now();
    cache_put_back(block, safe);
}

/* A load may wait for every context, so all must be idle. Asking costs time, so it tries only at
 * the 32nd clearing, the 64th, and so on. */
static void load_kernel(struct context *context, uint64_t clearings)
{
    /* Nsight Compute picks and replays kernels by their number, which ours would shift. */
    if (clearings < CLEARINGS_WORTH_A_LOAD || clearings & (clearings - 1) || !clear_image_size ||
        settings.under_ncu || !order_lock_submits_if_idle(context, true))
        return;
    if (stream_captures_block(context)) {
        context->clear_kernel = clear_load();
        stream_captures_unblock(context);
    }
    submit_unlock_exclusive();
}

bool cache_clear(struct context *context, struct pool *pool)
{
    CUstream stream = order_stream(context);
    if (!stream)
        return false;
    if (!context->clear_kernel)
        load_kernel(context, ++context->clearings);
    CUfunction kernel = context->clear_kernel;
    struct device *device = context->device;

    global_lock();
    /* Pinned blocks are slow to clear, and the host writes fastest to the one that it used last. */
    if (kernel)
        pool->may_defer = cache_is_device_pool(context, pool) ? POOL_MOST_DEFERRED : POOL_PAGE;
    struct pool_block *batch = pool_collect_dirty(pool);
    cache_count_transit(device, +1);
    global_unlock();
    bool started = batch && !context_note_result(clear_batch(stream, kernel, batch));
    global_lock();
    for (struct pool_block *block = batch; block; block = block->next)
        block->clearing = started;
    cache_put_back(batch, true);
    cache_count_transit(device, -1);
    global_unlock();
    return started;
}

static CUresult await_clearing(struct context *context)
{
    uint64_t began = clock_now();
    CUresult result = order_await_own_stream(context);
    stopwatch_note_cost(CAPTURE_COST_CLEARING, clock_now() - began);
    return result;
}

bool cache_finish_clearing(struct context *context, struct pool *pool, bool wait)
{
    global_lock();
    bool any = pool->bins[POOL_CLEARING_BIN];
    uint32_t puts = pool->puts;
    global_unlock();
    if (!any)
        return false;
    if (wait ? await_clearing(context) : order_poll(NULL, order_stream(context), 0))
        return false;
    global_lock();
    pool_cleared(pool, puts);
    global_unlock();
    return true;
}
