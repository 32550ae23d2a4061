#include "cache/keep.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/settings.h"
#include "cache/cache.h"
#include "cache/idle_trim.h"
#include "cache/order.h"
#include "cache/pinned.h"
#include "cache/trim.h"
#include "record/capture_writer.h"
#include "record/stopwatch.h"

#include <assert.h>

enum {
    LEAST_SLOW_CLEARING = 32 << 20,
};

bool keep_is_allowed(const struct block *block, enum capture_kind kind)
{
    assert(lock_held(LOCK_GLOBAL));
    const struct pool *pool = block->memory.pool;
    return pool && !block->shared && pool_wants(&block->memory) && cache_serves(block->context) &&
           kind == (cache_is_device_pool(block->context, pool) ? CAPTURE_DEVICE : CAPTURE_PINNED);
}

/* Returns the block's pool if that has to be trimmed. */
static inline struct pool *put(struct block *block, bool waited)
{
    struct pool *pool = block->memory.pool;
    ++*(waited ? &capture->totals.waited_frees : &capture->totals.barrier_frees);
    ledger_note_free(block);
    block->copied_elsewhere = false;
    cache_put_freed(&block->memory, true);
    return pool && trim_is_due(pool) ? pool : NULL;
}

struct keeping keep_begin(struct block *block, enum capture_kind kind)
{
    assert(lock_held(LOCK_GLOBAL));
    struct context *context = block->context;
    bool pinned = kind == CAPTURE_PINNED;
    if (pinned && pinned_is_cleared_by_host(&block->memory))
        block->memory.dirty = 0;
    if (!pinned && !block->memory.dirty && order_is_kept())
        return (struct keeping){.context = context, .to_trim = put(block, false)};
    context->device->frees++;
    const struct pool_block *clearing = block->memory.pool->bins[POOL_CLEARING_BIN];
    return (struct keeping){
        .block = block,
        .context = context,
        .device = context->device,
        .puts = block->memory.pool->puts,
        .pinned = pinned,
        .awaits_clearing = clearing && clearing->dirty >= LEAST_SLOW_CLEARING,
        .reaches_others =
            contexts_count() > 1 && (pinned || order_has_peers() || block->copied_elsewhere),
    };
}

static inline bool trim(struct context *context, struct pool *pool)
{
    idle_trim_start();
    if (SELDOM(pool))
        trim_pool(context, pool, true);
    return true;
}

__attribute__((noinline)) static bool order_and_put(struct keeping keeping)
{
    struct context *context = keeping.context;
    struct pool_block *memory = &keeping.block->memory;
    bool waits = keeping.pinned || !order_uses_barriers(), safe = false;
    /* Poison has to be there before the program's next kernel looks. */
    bool fills = !waits || (memory->dirty && settings.options.fill == FILL_POISON);
    struct visit visit;
    uint64_t began = clock_now(), cleared = began;
    if ((!keeping.reaches_others || order_others_are_idle(context)) &&
        context_visit(context, &visit)) {
        /* The wait would cover it anyway. This way it is not taken for the program's work. */
        if (waits && keeping.awaits_clearing) {
            order_await_own_stream(context);
            cleared = clock_now();
        }
        safe = !(waits ? order_wait(context) : order_barrier(context, memory));
        if (safe && waits && fills)
            safe = order_fill(context, memory->address, memory->dirty, true, true);
        context_leave(&visit);
    }
    uint64_t ended = clock_now();
    /* If the program's work took much longer, the clearing held nothing up. */
    uint64_t held_up = cleared - began > ended - cleared ? cleared - began : 0;
    if (held_up)
        stopwatch_note_cost(CAPTURE_COST_CLEARING, held_up);

    global_lock();
    stopwatch_note_free(began, ended, waits ? ended - began - held_up : 0);
    keeping.device->frees--;
    if (safe && fills)
        memory->dirty = 0;
    if (safe && waits && memory->pool)
        pool_cleared(memory->pool, keeping.puts);
    struct pool *to_trim = safe ? put(keeping.block, waits) : NULL;
    global_unlock();
    return safe && trim(context, to_trim);
}

bool keep_finish(struct keeping keeping)
{
    return keeping.block ? order_and_put(keeping) : trim(keeping.context, keeping.to_trim);
}
