#pragma once

#include "pool.h"

/* Returns NULL, or the invariant that does not hold. No other pool may share the budget. */
const char *pool_check(const struct pool *pool);
