#pragma once

#include "pool.h"

/* Returns NULL, or the invariant that does not hold. No block may be in LIMBO, and no other
 * pool may share the budget. */
const char *pool_check(const struct pool *pool);
