/* A free either gives its block to the cache, after a wait or behind a barrier, or to the driver.
 * Either way the block is claimed first, so that a second free fails, and stays in the ledger until
 * the end. */
#include "handlers.h"

#include "backlog.h"
#include "books.h"
#include "cache.h"
#include "capture.h"
#include "clear.h"
#include "clock.h"
#include "janitor.h"
#include "ledger.h"
#include "order.h"
#include "session.h"
#include "settings.h"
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

static CUresult forward_waiting(const struct call *call, const struct block *block)
{
    books_lock();
    struct context *context = block->context;
    books_unlock();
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

/* The cache may keep its page mapped, which the driver then does not clear. */
static void clear_before_release(const struct call *call, const struct block *block)
{
    CUstream stream = call_stream(call, call_pointer(call, 1));
    const struct context *context = stream_context(stream);
    books_lock();
    bool clears = context && context->device->frees_async && block->context == context &&
                  block->memory.page && !block->shared && block->site->kind == CAPTURE_DEVICE &&
                  settings.options.fill == FILL_AUTO && !order.stopped;
    books_unlock();
    if (clears && !was_captured(call, stream))
        clear_fill(stream, block->memory.address, block->memory.size, false);
}

/* The block is claimed, and the books are not held. */
SLOW static CUresult give_to_driver(const struct call *call, enum style style, struct block *block)
{
    bool waits = style == FREE_DEVICE || style == FREE_PINNED;
    stopwatch_start();
    if (style == FREE_ASYNC)
        clear_before_release(call, block);
    CUresult result = waits ? forward_waiting(call, block) : call_forward(call);

    books_lock();
    const struct capture_site *site = block->site;
    if (free_counts(result)) {
        ledger_return(block);
        ledger_drop(block);
    } else {
        ledger_revive(block);
    }
    books_unlock();
    if (is_refusal(result) && !free_counts(result))
        note_bad_free(call, CAPTURE_FREED_WRONGLY, site, result);
    return result;
}

/* What is left to do once a block is in the cache and the books are let go. */
struct aftermath {
    struct context *context;
    struct pool *pool; /* if janitor_tend has work */
};

/* Needs the books. */
static inline struct aftermath keep(struct block *block, bool waited)
{
    struct aftermath aftermath = {block->context, block->memory.pool};
    ++*(waited ? &capture->totals.waited_frees : &capture->totals.barrier_frees);
    ledger_return(block);
    block->copied_elsewhere = false;
    block->memory.freed_at = cache_last_free = cache_ticks;
    cache_put(&block->memory, true);
    if (aftermath.pool && !janitor_is_due(aftermath.pool))
        aftermath.pool = NULL;
    return aftermath;
}

static inline CUresult finish(struct aftermath aftermath)
{
    janitor_ensure();
    if (SELDOM(aftermath.pool))
        janitor_tend(aftermath.context, aftermath.pool, true);
    return CUDA_SUCCESS;
}

/* What a free knows of its claimed block once it has let go of the books. */
struct claim {
    struct block *block;
    struct context *context;
    struct device *device;
    uint32_t puts;
    bool reaches_others; /* the driver's free may wait for other contexts too */
};

__attribute__((noinline)) static CUresult give_to_cache(const struct call *call, enum style style,
                                                        struct claim claim)
{
    struct context *context = claim.context;
    struct pool_block *memory = &claim.block->memory;
    bool waits = style == FREE_PINNED || !order.barriers, safe = false;
    /* Poison has to be there before the program's next kernel looks. */
    bool fills = !waits || (memory->dirty && settings.options.fill == FILL_POISON);
    struct visit visit;
    uint64_t began = clock_now();
    if ((!claim.reaches_others || order_others_are_idle(context)) &&
        context_visit(context, &visit)) {
        safe = !(waits ? order_wait(context) : order_barrier(context, memory));
        if (safe && waits && fills)
            safe = order_fill(context, memory->address, memory->dirty, true, true);
        context_leave(&visit);
    }
    uint64_t ended = clock_now();
    books_lock();
    stopwatch_note_free(began, ended, waits);
    claim.device->frees--;
    if (!safe) {
        books_unlock();
        return give_to_driver(call, style, claim.block);
    }
    if (fills)
        memory->dirty = 0;
    if (waits && memory->pool)
        pool_cleared(memory->pool, claim.puts);
    struct aftermath aftermath = keep(claim.block, waits);
    books_unlock();
    return finish(aftermath);
}

static inline bool may_cache(const struct block *block, enum style style)
{
    if (!block->memory.pool || block->shared || !pool_wants(&block->memory) ||
        !order_allows(block->context))
        return false;
    return style ==
           (cache_is_device_pool(block->context, block->memory.pool) ? FREE_DEVICE : FREE_PINNED);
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
    CUresult result = call_forward(call);
    if (!result && !call_saw_imports && style != FREE_ARRAY)
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (is_refusal(result))
        explain_refusal(call, style, result);
    return result;
}

static inline CUresult release(const struct call *call, enum style style)
{
    uint64_t address = call_argument(call, 0);
    if (!address)
        return call_forward(call);
    if (driver_has_strangers())
        strangers_check_imports();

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
    ledger_claim(block);
    if (!may_cache(block, style)) {
        books_unlock();
        return give_to_driver(call, style, block);
    }
    if (style == FREE_DEVICE && !block->memory.dirty && order_is_kept()) {
        struct aftermath aftermath = keep(block, false);
        books_unlock();
        return finish(aftermath);
    }
    struct claim claim = {block, block->context, block->context->device, block->memory.pool->puts,
                          contexts_alive > 1 &&
                              (style == FREE_PINNED || order.peers || block->copied_elsewhere)};
    claim.device->frees++;
    books_unlock();
    return give_to_cache(call, style, claim);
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
