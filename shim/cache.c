/* A free has waited, so its block is idle and can be cleared on the library's own stream while the
 * program goes on. Nothing waits for that: the block is clean once the next free has waited, or a
 * query finds the stream idle. */
#include "cache.h"

#include "books.h"
#include "clear.h"
#include "ledger.h"
#include "order.h"
#include "settings.h"

#include <assert.h>

enum {
    CLEARINGS_WORTH_A_LOAD = 32, /* loading the kernel takes as long as that many memsets */
};

uint16_t cache_ticks, cache_last_free;

void cache_put(struct pool_block *batch, bool safe)
{
    assert(books_held());
    for (struct pool_block *memory = batch, *next; memory; memory = next) {
        next = memory->next;
        memory->reusable &= safe;
        if (memory->pool)
            pool_put(memory);
        else
            ledger_drop(block_of(memory)); /* its context ended meanwhile */
    }
}

static bool is_idle(struct context *context, bool all)
{
    return order_await_idle(context, 0) && (!all || order_others_are_idle(context));
}

/* The first look spares a busy program's launches the closed gate. */
bool cache_close_gate_if_idle(struct context *context, bool all)
{
    if (!is_idle(context, all) || !gate_close())
        return false;
    bool idle = is_idle(context, all);
    if (!idle)
        gate_open();
    return idle;
}

/* A load may wait for every context. Each try costs a look at them, so tries get rarer. */
static void load_kernel(struct context *context, uint64_t clearings)
{
    /* Nsight Compute picks and replays kernels by their number, which ours would shift. */
    if (clearings < CLEARINGS_WORTH_A_LOAD || clearings & (clearings - 1) || !clear_image_size ||
        settings.under_ncu || !cache_close_gate_if_idle(context, true))
        return;
    if (order_hold_captures(context)) {
        context->clear_kernel = clear_load();
        order_release_captures(context);
    }
    gate_open();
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

    books_lock();
    /* Large pinned blocks take long to clear, and each is faster to fill if it was used last. */
    if (kernel)
        pool->may_defer = cache_is_device_pool(context, pool) ? POOL_MOST_DEFERRED : POOL_PAGE;
    struct pool_block *batch = pool_collect_dirty(pool);
    device->in_transit++;
    books_unlock();
    bool started = batch && !context_note_result(clear_batch(stream, kernel, batch));
    books_lock();
    for (struct pool_block *block = batch; block; block = block->next)
        block->clearing = started;
    cache_put(batch, true);
    device->in_transit--;
    books_unlock();
    return started;
}

bool cache_finish_clearing(struct context *context, struct pool *pool, bool wait)
{
    books_lock();
    bool any = pool->bins[POOL_CLEARING_BIN];
    uint32_t puts = pool->puts;
    books_unlock();
    if (!any)
        return false;
    CUstreamCaptureMode mode = context_relax();
    CUresult result =
        (wait ? DRIVER(cuStreamSynchronize) : DRIVER(cuStreamQuery))(context->fence.stream);
    context_unrelax(mode);
    if (context_note_result(result))
        return false;
    books_lock();
    pool_cleared(pool, puts);
    books_unlock();
    return true;
}
