/* Puts freed blocks into the pools, and clears them there. */
#pragma once

#include "context.h"

/* The pools' clock, and its time at the latest free that was cached. Under the books. */
extern uint16_t cache_ticks, cache_last_free;

/* Whether the pool holds the context's device memory, and not pinned memory. */
static inline bool cache_is_device_pool(const struct context *context, const struct pool *pool)
{
    return pool == &context->pools[DEVICE_POOL];
}

/* Caches a batch. An unsafe one is only kept to be evicted. Needs the books. */
void cache_put(struct pool_block *batch, bool safe);

/* The rest take no lock on entry, and need the context current. */

/* Closes the gate if the context is idle, and with `all` every other one too. */
bool cache_close_gate_if_idle(struct context *context, bool all);

/* Starts to clear a batch of dirty blocks. The context has just been idle. False if it failed. */
bool cache_clear(struct context *context, struct pool *pool);

/* Returns whether the blocks that were being cleared are clean now. */
bool cache_finish_clearing(struct context *context, struct pool *pool, bool wait);
