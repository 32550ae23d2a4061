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

/* Caches a batch that order_free has dealt with. An unsafe one is only kept to be evicted. Needs
 * the books. */
void cache_put(struct pool_block *batch, bool safe);

/* The rest take no lock on entry. */

/* Evicts what the limits rule out, provided that the context is idle. False if some is left. */
bool cache_trim(struct context *context);

/* Asks the current context how much of its device is really free, and trims. */
void cache_check_room(struct context *context);

/* Counts a free that cleared blocks, and says whether to call the next. Needs the books. */
bool cache_note_clearing(struct context *context, const struct pool *pool);

/* Lets the pool put off clearing, if the context is idle and takes the kernel for it. */
void cache_start_deferring(struct context *context);

/* The driver's free also waits for copies of the block that run in other contexts. Call the first
 * after each copy; the second says whether any of them may be left. */
void cache_note_copy(void);
bool cache_fears_foreign_copy(struct context *context);

/* False if `size` bytes would not fit on the current device even without the cache. */
bool cache_could_supply(const struct device *device, size_t size);

/* Gives back what has not been used for long, where a context is idle. Called once per tick. */
void cache_sweep(void);

/* Gives back all that is cached on a device, once the work then running is done. Close the pool
 * first (order_close), or other threads fill it again. */
void cache_empty(int ordinal);

/* Whether anything is cached that could still be given back. Needs the books. */
bool cache_holds_any(int ordinal);
