/* Where the pool files a block: its page, its size class and its bin. */
#pragma once

#include "base/bytemap.h"
#include "pool/block.h"

struct pool_page {
    uint64_t number;
    size_t blocks, cached;
    UT_hash_handle hh;
};

static inline bool pool_is_small(const struct pool_block *block)
{
    return block->capacity <= POOL_SMALL_MAX;
}

/* Counts of up to 16 units have a class each; above that there are 8 to a doubling. This is the
 * logarithm of the step between classes. */
static inline unsigned pool_class_shift(size_t units)
{
    return units < 16 ? 0 : 60 - (unsigned)__builtin_clzll(units);
}

/* The bin of the largest class that does not exceed `capacity`. */
static inline unsigned pool_bin(size_t capacity)
{
    bool small = capacity <= POOL_SMALL_MAX;
    size_t units = small ? capacity / POOL_GRAIN : capacity / POOL_PAGE;
    unsigned shift = pool_class_shift(units);
    return (small ? 0 : POOL_SMALL_CLASSES) + 8 * shift + (unsigned)(units >> shift);
}

/* Where a cached block is listed. */
static inline unsigned pool_bin_of(const struct pool_block *block)
{
    if (block->dirty)
        return block->clearing ? POOL_CLEARING_BIN : POOL_DIRTY_BIN;
    return block->reusable ? pool_bin(block->capacity) : POOL_SPENT_BIN;
}

/* The driver clears a page only when it maps it, and the cache keeps pages mapped. So a block that
 * may share its page goes back clean, or a later miss could get its bytes. */
static inline bool pool_may_leave(const struct pool_block *block)
{
    return !block->dirty || !pool_is_small(block);
}
