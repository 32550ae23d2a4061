#pragma once

#include "pool/pool.h"

/* Returns NULL, or the invariant that does not hold. No block may be in CLAIMED, and no other
 * pool may share the budget. */
const char *pool_check(const struct pool *pool);
