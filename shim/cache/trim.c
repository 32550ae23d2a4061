#include "cache/trim.h"

#include "base/lock.h"
#include "base/state.h"
#include "cache/cache.h"
#include "cache/evict.h"
#include "cache/order.h"
#include "record/stopwatch.h"

static bool should_clear(const struct pool *pool)
{
    return pool_clearing_is_due(pool) || pool_clearing_is_overdue(pool, cache_now());
}

bool trim_is_due(const struct pool *pool)
{
    return (pool->dirty_blocks && should_clear(pool)) || pool_has_victims(pool, evict_due());
}

__attribute__((noinline)) void trim_pool(struct context *context, struct pool *pool,
                                         bool after_free)
{
    struct visit visit;
    stopwatch_start();
    if (state_exiting() || !contexts_try_lock_shared())
        return;
    if (context_visit(context, &visit)) {
        bool evicted = false;
        while (evict_some(context, pool))
            evicted = true;
        /* Behind barriers the host could run ahead, and leave ever more to be released. */
        if (evicted)
            evict_finish(context, after_free && order_uses_barriers());
        global_lock();
        bool clears = after_free && should_clear(pool);
        global_unlock();
        if (clears)
            cache_clear(context, pool);
        context_leave(&visit);
    }
    contexts_unlock();
}
