/* Puts blocks into the pools, and clears them there. */
#pragma once

#include "cache/context.h"

/* Whether the cache may serve this context. */
bool cache_serves(const struct context *context);

/* Whether the pool holds the context's device memory, and not pinned memory. */
static inline bool cache_is_device_pool(const struct context *context, const struct pool *pool)
{
    return pool == &context->pools[DEVICE_POOL];
}

/* The next six need the global lock. */

/* The pools' clock, which counts ticks. */
uint16_t cache_now(void);
void cache_tick(void);

/* Caches a block that the program has freed. If it is not `safe`, it is only kept to be evicted. */
void cache_put_freed(struct pool_block *block, bool safe);
uint16_t cache_ticks_since_free(void);

/* Returns a batch that was taken out of the cache. `safe` is as for cache_put_freed. */
void cache_put_back(struct pool_block *batch, bool safe);

/* Counts +1 and -1 around driver calls on cached blocks, which an allocation may wait for. */
void cache_count_transit(struct device *device, int change);

/* The rest take that lock themselves, and need the context current. */

/* Starts to clear a batch of dirty blocks. The context has just been idle. False if it failed. */
bool cache_clear(struct context *context, struct pool *pool);

/* Returns whether the blocks that were being cleared are clean now. */
bool cache_finish_clearing(struct context *context, struct pool *pool, bool wait);
