#include "old_bytes.h"

#include "books.h"
#include "cache.h"
#include "order.h"
#include "settings.h"
#include "zeroing.h"

#include <string.h>

static bool gives_zeros(void)
{
    return settings.options.pool && settings.options.fill == FILL_AUTO;
}

/* Blocks in transit count: another thread may be evicting them right now. */
static bool cache_maps_them(const struct context *context)
{
    const struct pool *pool = &context->pools[DEVICE_POOL];
    books_lock();
    bool maps = pool_small_must_go(pool) && (pool->by_age || context->device->in_transit);
    books_unlock();
    return maps;
}

bool old_bytes_ahead(struct context *context, size_t size)
{
    if (size >= POOL_PAGE || !cache_maps_them(context))
        return false;
    cache_trim(context);
    return cache_maps_them(context);
}

/* The block keeps its page mapped, even if the cached ones have gone meanwhile. */
void old_bytes_clear(struct context *context, uint64_t address, size_t size)
{
    if (size >= POOL_PAGE) /* the pitch has made it so */
        return;
    books_lock();
    pool_taint(&context->pools[DEVICE_POOL]);
    books_unlock();
    zeroing_fill(context, address, size);
}

/* Only the exiting thread, which the driver has just served, knows that it is still there. */
void old_bytes_clear_at_exit(uint64_t address, size_t size)
{
    if (!order_exits_here || size >= POOL_PAGE || !gives_zeros())
        return;
    struct context *context = context_find(context_id(NULL));
    if (!context)
        return;
    const struct pool *pool = &context->pools[DEVICE_POOL];
    books_lock();
    bool maps = pool->small_blocks > pool->small_live;
    books_unlock();
    if (maps)
        zeroing_fill(context, address, size);
}

/* Pools of different flags share pages. Clearing every block costs less than keeping track, since
 * it takes no GPU work. */
void old_bytes_clear_pinned(uint64_t address, size_t size)
{
    if (size < POOL_PAGE && gives_zeros())
        memset((void *)address, 0, size);
}

/* The driver keeps the block until its stream has got there, which the library does not see. */
void old_bytes_note_async_free(const struct block *block)
{
    if (block->memory.pool && block_extent(block) < POOL_PAGE)
        pool_taint_for_good(block->memory.pool);
}
