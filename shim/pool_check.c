/* Recounts what pool.c keeps count of. Tests call it; the released library never does. */
#include "pool_internal.h"

#define REQUIRE(condition)     \
    do {                       \
        if (!(condition))      \
            return #condition; \
    } while (0)

struct recount {
    size_t cached, releasable;
};

static const char *check_bins(const struct pool *pool, size_t reusable)
{
    size_t listed = 0, dirty = 0, deferred = 0, deferred_bytes = 0;
    for (unsigned bin = 0; bin < POOL_BINS; bin++) {
        bool clean_seen = false;
        const struct pool_block *block;
        DL_FOREACH (pool->bins[bin], block) {
            REQUIRE(++listed <= reusable);
            REQUIRE(block->state == POOL_CACHED && block->reusable && block->pool == pool);
            REQUIRE(bin == POOL_DEFERRED_BIN ? block->dirty && !pool_is_small(block)
                                             : pool_bin(block->capacity) == bin);
            REQUIRE(!block->dirty || pool_is_small(block) || bin == POOL_DEFERRED_BIN);
            REQUIRE(!block->dirty || !clean_seen);
            clean_seen = !block->dirty;
            dirty += block->dirty && pool_is_small(block);
            deferred += pool_is_deferred(block);
            deferred_bytes += pool_is_deferred(block) ? block->capacity : 0;
        }
    }
    REQUIRE(listed == reusable);
    REQUIRE(dirty == pool->small_dirty);
    REQUIRE(deferred == pool->deferred_blocks && deferred_bytes == pool->deferred_bytes);
    REQUIRE(pool->defers || !deferred);
    return NULL;
}

static const char *check_pool(const struct pool *pool, struct recount *recount)
{
    size_t reusable = 0, small_cached = 0;
    const struct pool_block *block;
    DL_FOREACH2 (pool->by_age, block, newer) {
        REQUIRE(block->state == POOL_CACHED && block->pool == pool);
        REQUIRE(block->capacity == pool_footprint(block->capacity));
        REQUIRE(block->dirty <= block->capacity);
        REQUIRE(pool_is_small(block) == (block->page != NULL));
        REQUIRE(block->reusable || !reusable);
        reusable += block->reusable;
        small_cached += pool_is_small(block);
        recount->cached += block->capacity;
        recount->releasable += pool_is_small(block) ? 0 : block->capacity;
        REQUIRE(recount->cached <= pool->budget->cached);
    }

    size_t paged = 0, paged_cached = 0;
    for (const struct pool_page *page = pool->pages; page; page = page->hh.next) {
        REQUIRE(page->blocks && page->cached <= page->blocks);
        paged += page->blocks;
        paged_cached += page->cached;
        recount->releasable += page->cached == page->blocks ? POOL_PAGE : 0;
    }
    REQUIRE(paged == pool->small_blocks && paged_cached == small_cached);
    REQUIRE(pool->small_live + small_cached <= pool->small_blocks);
    REQUIRE(pool->small_blocks - pool->small_live - small_cached <= pool->budget->in_limbo);
    return check_bins(pool, reusable);
}

const char *pool_check(struct pool *const *pools, size_t count)
{
    struct recount recount = {0};
    for (size_t i = 0; i < count; i++) {
        REQUIRE(pools[i]->budget == pools[0]->budget);
        const char *broken = check_pool(pools[i], &recount);
        if (broken)
            return broken;
    }
    if (!count)
        return NULL;
    const struct pool_budget *budget = pools[0]->budget;
    size_t accounted = budget->live + budget->padding + budget->cached;
    REQUIRE(recount.cached == budget->cached && recount.releasable == budget->releasable);
    REQUIRE(budget->in_limbo ? accounted < budget->held : accounted == budget->held);
    REQUIRE(budget->live <= budget->peak);
    return NULL;
}
