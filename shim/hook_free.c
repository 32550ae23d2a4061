/* A free either gives its block to the cache, behind order_free, or to the driver. Either way the
 * block is claimed first, so that a second free fails, and stays in the ledger until the end. */
#include "handlers.h"

#include "backlog.h"
#include "books.h"
#include "cache.h"
#include "capture.h"
#include "janitor.h"
#include "ledger.h"
#include "old_bytes.h"
#include "order.h"
#include "session.h"
#include "sites.h"
#include "stopwatch.h"
#include "strangers.h"

enum style {
    FREE_DEVICE,
    FREE_PINNED,
    FREE_ASYNC,
    FREE_ARRAY,
};

bool free_counts(CUresult result)
{
    return !result || result == CUDA_ERROR_DEINITIALIZED || driver_is_fault(result) ||
           order.exiting;
}

static bool is_refusal(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE;
}

static void note_bad_free(const struct call *call, enum capture_misuse misuse,
                          const struct capture_site *site, CUresult result)
{
    books_lock();
    sites_bad_free(sites_stack(call->frame), misuse, site, result);
    books_unlock();
}

/* Lets go of the books. A free that has to evict first waits as the real one would have, and so
 * finds the context idle unless another thread has given it more work. */
static inline void trim_and_unlock(struct context *context, const struct pool *pool)
{
    bool due = pool_has_victims(pool, (struct pool_eviction){.everything = order.stopped});
    context->overfull &= due;
    books_unlock();
    if (!due || order.exiting)
        return;
    stopwatch_start();
    order_pay_for(context);
    bool trimmed = cache_trim(context);
    books_lock();
    context->overfull = !trimmed;
    books_unlock();
}

void finish_caching(struct context *context, const struct pool *pool)
{
    if (!janitor_running)
        janitor_start();
    trim_and_unlock(context, pool);
}

static CUresult forward_waiting(const struct call *call, const struct block *block)
{
    books_lock();
    struct context *context = block->context;
    books_unlock();
    order_pay();
    uint64_t waited = 0;
    bool marked = context && backlog_mark(context);
    CUresult result = call_forward(call);
    bool split = marked && backlog_read(context, !result, &waited);
    stopwatch.waited += waited;
    books_lock();
    capture->times.unsplit_frees += context && !result && !split;
    books_unlock();
    return result;
}

/* The block is claimed, and the books are not held. */
SLOW static CUresult give_to_driver(const struct call *call, enum style style, struct block *block)
{
    bool waits = style == FREE_DEVICE || style == FREE_PINNED;
    stopwatch_start();
    CUresult result = waits ? forward_waiting(call, block) : call_forward(call);

    books_lock();
    const struct capture_site *site = block->site;
    struct context *context = block->context;
    struct pool *pool = block->memory.pool;
    if (free_counts(result)) {
        ledger_return(block);
        ledger_drop(block);
    } else {
        ledger_revive(block);
    }
    if (!result && waits && pool)
        trim_and_unlock(context, pool);
    else
        books_unlock();
    if (is_refusal(result) && !free_counts(result))
        note_bad_free(call, CAPTURE_FREED_WRONGLY, site, result);
    return result;
}

static struct pool_block *without(struct pool_block *batch, const struct pool_block *member)
{
    struct pool_block **link = &batch;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    return batch;
}

/* Needs the books, and lets go of them meanwhile. */
static enum order_outcome order_batch(struct context *context, const struct pool_block *batch,
                                      bool pinned)
{
    uint64_t id = context->id;
    struct device *device = context->device;
    device->in_transit++;
    books_unlock();
    stopwatch_start();
    enum order_outcome outcome = contexts_alive > 1 && cache_fears_foreign_copy(context)
                                     ? ORDER_REFUSED
                                     : order_free(context, id, batch, pinned);
    books_lock();
    device->in_transit--;
    return outcome;
}

/* Needs the books, and returns without them. */
static inline CUresult give_to_cache(const struct call *call, enum style style, struct block *block)
{
    struct context *context = block->context;
    struct pool *pool = block->memory.pool;
    uint64_t id = context->id;
    bool pinned = style == FREE_PINNED;

    struct pool_block *batch = pool_collect_dirty(pool, &block->memory);
    enum order_outcome outcome = ORDER_BARRIER;
    bool clears = batch->to_clear;
    if (pinned || clears || !order_is_kept())
        outcome = order_batch(context, batch, pinned);
    if (outcome == ORDER_REFUSED) {
        cache_put(without(batch, &block->memory), false);
        books_unlock();
        return give_to_driver(call, style, block);
    }
    ++*(outcome == ORDER_WAITED ? &capture->totals.waited_frees : &capture->totals.barrier_frees);
    ledger_return(block);
    cache_put(batch, true);

    /* Another thread may have freed the last small block while ours was not yet in the cache. */
    while (context->id == id && pool->small_dirty && (batch = pool_collect_dirty(pool, NULL)))
        cache_put(batch, order_batch(context, batch, pinned) != ORDER_REFUSED);
    bool load = clears && cache_note_clearing(context, pool);
    finish_caching(context, pool);
    if (SELDOM(load) && !order.exiting) {
        order_pay_for(context);
        cache_start_deferring(context);
    }
    return CUDA_SUCCESS;
}

static inline bool may_cache(const struct block *block, enum style style)
{
    if (!block->memory.pool || !pool_wants(&block->memory) || !order_allows(block->context) ||
        block->context->overfull)
        return false;
    if (cache_is_device_pool(block->context, block->memory.pool))
        return style == FREE_DEVICE;
    return style == FREE_PINNED && contexts_alive == 1;
}

/* The driver still has the block, so it is asked to free an address that it must refuse. The code
 * is then its own, after a fault and during a capture too. */
SLOW static CUresult free_again(const struct call *call, enum style style,
                                const struct capture_site *site)
{
    if (style != FREE_ARRAY)
        call->frame->registers[0]++;
    CUresult result = call_forward(call);
    if (is_refusal(result))
        note_bad_free(call, CAPTURE_FREED_TWICE, site, result);
    return result;
}

static void explain_refusal(const struct call *call, enum style style, CUresult result)
{
    uint64_t address = call_argument(call, 0);
    uint64_t base = style == FREE_ARRAY ? 0 : allocation_base(address);
    bool reclaimed = false;
    books_lock();
    const struct block *around = base ? ledger_find(LEDGER_ADDRESSES, base) : NULL;
    const struct capture_site *site = around ? around->site : ledger_departed(address, &reclaimed);
    enum capture_misuse misuse = CAPTURE_FREED_UNKNOWN;
    if (around)
        misuse = CAPTURE_FREED_INSIDE;
    else if (site)
        misuse = reclaimed ? CAPTURE_FREED_RECLAIMED : CAPTURE_FREED_TWICE;
    books_unlock();
    note_bad_free(call, misuse, site, result);
}

SLOW static CUresult free_unknown(const struct call *call, enum style style)
{
    stopwatch_start();
    if (style != FREE_ASYNC)
        order_pay();
    CUresult result = call_forward(call);
    if (!result && !call_saw_imports && style != FREE_ARRAY)
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (is_refusal(result))
        explain_refusal(call, style, result);
    return result;
}

SLOW static void check_imports(void)
{
    strangers_check_imports();
}

static inline CUresult release(const struct call *call, enum style style)
{
    uint64_t address = call_argument(call, 0);
    if (!address)
        return call_forward(call);
    if (driver_has_strangers())
        check_imports();

    books_lock();
    struct block *block =
        ledger_find(style == FREE_ARRAY ? LEDGER_ARRAYS : LEDGER_ADDRESSES, address);
    if (!block || block->memory.state != POOL_LIVE) {
        const struct capture_site *site = block ? block->site : NULL;
        books_unlock();
        return block ? free_again(call, style, site) : free_unknown(call, style);
    }
    if (style == FREE_PINNED)
        ledger_share_pinned(session_forks);
    if (style == FREE_ASYNC)
        old_bytes_note_async_free(block);
    ledger_claim(block);
    if (may_cache(block, style))
        return give_to_cache(call, style, block);
    books_unlock();
    return give_to_driver(call, style, block);
}

CUresult on_free(const struct call *call)
{
    return release(call, FREE_DEVICE);
}

CUresult on_free_pinned(const struct call *call)
{
    return release(call, FREE_PINNED);
}

CUresult on_free_async(const struct call *call)
{
    return release(call, FREE_ASYNC);
}

CUresult on_array_destroy(const struct call *call)
{
    return release(call, FREE_ARRAY);
}
