/* Gives cached blocks back to the driver. The global lock is not held, unless it says so. */
#pragma once

#include "cache/context.h"

enum {
    ANY_DEVICE = -1,
};

/* What the limits and the clock rule out now. Needs the global lock. */
struct pool_eviction evict_due(void);

/* These three need the context current, and the first two also the contexts' lock. */

/* Evicts a batch, if it can without waiting for the GPU. Returns whether it did. */
bool evict_some(struct context *context, struct pool *pool);

/* Has the driver release what was evicted. False if it has to wait for that, and may not. */
bool evict_finish(struct context *context, bool wait);

/* Asks how much of the device is really in use, and returns that, or SIZE_MAX. */
size_t evict_measure(struct device *device);

/* False if `size` bytes would not fit on the current device even without the cache. */
bool evict_could_supply(const struct device *device, size_t size);

/* Gives back all device memory that is cached on a device, and with `pinned` that too. Suspend the
 * cache first, or other threads fill it again. */
void evict_all(int ordinal, bool pinned);

/* Whether anything is cached that could still be given back. Needs the global lock. */
bool evict_has_work(int ordinal);
