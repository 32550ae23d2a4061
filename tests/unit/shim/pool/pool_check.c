/* Recounts what shim/pool/pool.c keeps count of. */
#include "pool_check.h"

#include "pool/bins.h"

#define REQUIRE(condition)     \
    do {                       \
        if (!(condition))      \
            return #condition; \
    } while (0)

static const char *check_block(const struct pool *pool, const struct pool_block *block)
{
    REQUIRE(block->state == POOL_CACHED && block->pool == pool);
    REQUIRE(block->capacity == pool_footprint(block->capacity));
    REQUIRE(block->dirty <= block->capacity && (block->dirty || !block->clearing));
    REQUIRE(pool_is_small(block) == (block->page != NULL));
    return NULL;
}

const char *pool_check(const struct pool *pool)
{
    const struct pool_budget *budget = pool->budget;
    size_t cached = 0, releasable = 0;
    size_t evictable = 0, small = 0, dirty = 0, dirty_bytes = 0;
    const struct pool_block *block;
    for (unsigned bin = 0; bin < POOL_BINS; bin++) {
        DL_FOREACH (pool->bins[bin], block) {
            const char *broken = check_block(pool, block);
            if (broken)
                return broken;
            REQUIRE(pool_bin_of(block) == bin);
            evictable += pool_may_leave(block);
            small += pool_is_small(block);
            dirty += bin == POOL_DIRTY_BIN;
            dirty_bytes += bin == POOL_DIRTY_BIN ? block->capacity : 0;
            cached += block->capacity;
            releasable += pool_is_small(block) ? 0 : block->capacity;
            REQUIRE(cached <= budget->cached);
        }
    }
    DL_FOREACH2 (pool->by_age, block, newer)
        REQUIRE(evictable-- && block->state == POOL_CACHED && pool_may_leave(block));
    REQUIRE(!evictable && dirty == pool->dirty_blocks && dirty_bytes == pool->dirty_bytes);

    for (const struct pool_page *page = pool->pages; page; page = page->hh.next) {
        REQUIRE(page->blocks && page->cached <= page->blocks);
        small -= page->cached;
        releasable += page->cached == page->blocks ? POOL_PAGE : 0;
    }
    REQUIRE(!small);

    size_t accounted = budget->live + budget->padding + budget->cached;
    REQUIRE(cached == budget->cached && releasable == budget->releasable);
    REQUIRE(accounted == budget->held);
    REQUIRE(budget->live <= budget->peak && budget->new_padding <= budget->padding);
    return NULL;
}
