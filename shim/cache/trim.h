/* Keeps a pool within its limits, on the thread that has just used it. */
#pragma once

#include "cache/context.h"

/* Whether trim_pool has work after a free. Needs the global lock. */
bool trim_is_due(const struct pool *pool);

/* Evicts what the limits rule out. After a free it also starts the clearing that is due. */
void trim_pool(struct context *context, struct pool *pool, bool after_free);
