/* Moves blocks between the pools and the driver. */
#pragma once

#include "context.h"

enum {
    ANY_DEVICE = -1,
};

/* Whether the pool holds the context's device memory, and not pinned memory. */
static inline bool cache_is_device_pool(const struct context *context, const struct pool *pool)
{
    return pool == &context->pools[DEVICE_POOL];
}

/* These two need the books. */

/* Caches a batch that order_free has dealt with. An unsafe one is only kept to be evicted. */
void cache_put(struct pool_block *batch, bool safe);

/* Evicts what the limits rule out, letting go of the books meanwhile. A real free waits, so this
 * is for the program's own free of a block of that context. */
void cache_trim(struct context *context, struct pool *pool);

/* The rest take no lock on entry. */

/* Asks the current context how much of its device is really free. If little is, shrinks the cache,
 * provided that the context is idle. */
void cache_check_room(struct context *context);

/* Gives back what has not been used for long, where a context is idle. Called once per tick. */
void cache_sweep(void);

/* Gives back all that is cached on a device, once the work then running is done. Close the pool
 * first (order_close), or other threads fill it again. */
void cache_empty(int ordinal);

/* Whether anything is cached that could still be given back. Needs the books. */
bool cache_holds_any(int ordinal);
