/* 1. Every block is one whole driver allocation, so any cached block can go back on its own and an
 *    IPC handle opens at the right byte.
 * 2. A request takes the most recently freed clean block of the smallest class that fits, up to 8
 *    times its footprint. A miss is rounded up to one of 8 classes per doubling.
 * 3. Padding cannot be given back, so there is none until some size has been freed and asked for
 *    again ("churns"), and little for new sizes or while other processes use the device.
 * 4. A freed block is dirty, and out of every request's reach until it has been cleared. Clearing
 *    many at once is cheaper, but their absence costs misses. So one block may stay dirty for every
 *    4 frees, and a miss takes away 50 frees: deferring stops while over 2% of requests miss.
 * 5. The cache has an allowance of 1% of the device. A process that is alone may exceed it, up to
 *    twice its peak, with blocks that it has used in the last 0.1 s.
 * 6. Over a limit, the block that goes is the one with the greatest size times time unused. */
#include "pool/pool.h"

#include "base/bytemap.h"
#include "base/sizes.h"
#include "pool/bins.h"

#include <assert.h>
#include <stdlib.h>

enum {
    BLOCKS_TRIED_PER_BIN = 4,
    MOST_OVERSIZE = 8,
    AUTO_SLACK = 128 << 20,
    ALLOWANCE_SHARE = 100,
    PADDING_SHARE = 64,
    SMALL_PADDING = 64 << 20,

    FREES_PER_DEFERRED = 4,
    FREES_PER_MISS = 50,
    MOST_FREES_OWED = 100 * FREES_PER_MISS, /* a program's start-up is all misses */
    MOST_FREES_SAVED = POOL_MOST_BATCH * FREES_PER_DEFERRED + 2 * FREES_PER_MISS,
};

struct pool_budget pool_budget_for(size_t total, size_t cache_limit)
{
    bool automatic = cache_limit == POOL_AUTO_LIMIT;
    return (struct pool_budget){.total = total,
                                .cache_limit = cache_limit,
                                .allowance = automatic ? total / ALLOWANCE_SHARE : cache_limit,
                                .held_limit = total,
                                .alone = !automatic};
}

/* A small block in the cache may keep a whole page from others. */
static bool exceeds_allowance(const struct pool_budget *budget)
{
    return budget->cached > budget->allowance ||
           (budget->cache_limit == POOL_AUTO_LIMIT && budget->releasable > budget->allowance);
}

static bool may_exceed(const struct pool_budget *budget)
{
    return budget->cache_limit == POOL_AUTO_LIMIT && budget->alone;
}

static bool page_is_idle(const struct pool_page *page)
{
    return page->blocks && page->blocks == page->cached;
}

static void count_in_page(const struct pool_block *block, int blocks, int cached)
{
    struct pool_page *page = block->page;
    int was_idle = page_is_idle(page);
    page->blocks += blocks;
    page->cached += cached;
    block->pool->budget->releasable += (size_t)(page_is_idle(page) - was_idle) * POOL_PAGE;
}

static void enter_live(struct pool_block *block)
{
    struct pool_budget *budget = block->pool->budget;
    size_t footprint = pool_footprint(block->size);
    block->state = POOL_LIVE;
    block->churns = block->pool->freed[pool_bin(footprint)];
    block->pool->churns |= block->churns;
    budget->padding += block->capacity - footprint;
    budget->new_padding += block->churns ? 0 : block->capacity - footprint;
    budget->live += footprint;
    if (budget->peak < budget->live)
        budget->peak = budget->live;
}

static void leave_live(struct pool_block *block)
{
    struct pool_budget *budget = block->pool->budget;
    size_t footprint = pool_footprint(block->size);
    budget->padding -= block->capacity - footprint;
    budget->new_padding -= block->churns ? 0 : block->capacity - footprint;
    budget->live -= footprint;
}

static void make_claimed(struct pool_block *block, struct pool_block *batch)
{
    block->state = POOL_CLAIMED;
    block->next = batch;
}

static void count_cached(const struct pool_block *block, int change)
{
    struct pool *pool = block->pool;
    pool->budget->cached += change * block->capacity;
    if (pool_is_small(block))
        count_in_page(block, 0, change);
    else
        pool->budget->releasable += change * block->capacity;
    if (block->dirty && !block->clearing) {
        pool->dirty_blocks += change;
        pool->dirty_bytes += change * block->capacity;
    }
}

static void list_by_age(struct pool_block *block)
{
    if (block->reusable)
        DL_APPEND2(block->pool->by_age, block, older, newer);
    else
        DL_PREPEND2(block->pool->by_age, block, older, newer);
}

static void leave_cache(struct pool_block *block, unsigned bin)
{
    struct pool *pool = block->pool;
    count_cached(block, -1);
    if (pool_may_leave(block))
        DL_DELETE2(pool->by_age, block, older, newer);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list
    DL_DELETE(pool->bins[bin], block);
}

static size_t padding_room(const struct pool *pool, size_t footprint)
{
    const struct pool_budget *budget = pool->budget;
    size_t never_used = excess(smaller(budget->held_limit, budget->total), budget->peak);
    size_t limit = pool->churns ? never_used / PADDING_SHARE : 0;
    size_t room = excess(budget->alone ? limit : smaller(limit, SMALL_PADDING), budget->padding);
    return pool->freed[pool_bin(footprint)]
               ? room
               : smaller(room, excess(SMALL_PADDING, budget->new_padding));
}

struct pool_block *pool_take(struct pool *pool, size_t size)
{
    assert(size && size <= POOL_MAX_SIZE);
    size_t least = pool_footprint(size + pool->guard);
    /* All of a guard is read at every free, so it is kept short. */
    size_t most = (pool->guard ? 2 : MOST_OVERSIZE) * least;
    most = smaller(most, least + padding_room(pool, least));
    if (least <= POOL_SMALL_MAX)
        most = smaller(most, POOL_SMALL_MAX);

    for (unsigned bin = pool_bin(least); bin <= pool_bin(most); bin++) {
        struct pool_block *block = pool->bins[bin];
        for (int tried = 0; block && tried < BLOCKS_TRIED_PER_BIN; block = block->next, tried++) {
            if (block->capacity < least || block->capacity > most)
                continue;
            leave_cache(block, bin);
            block->size = size;
            enter_live(block);
            return block;
        }
    }
    return NULL;
}

size_t pool_capacity_for(const struct pool *pool, size_t size)
{
    const struct pool_budget *budget = pool->budget;
    size += pool->guard;
    size_t footprint = pool_footprint(size);
    size_t unit = size <= POOL_SMALL_MAX ? POOL_GRAIN : POOL_PAGE;
    size_t step = unit << pool_class_shift(footprint / unit);
    size_t rounded = (footprint + step - 1) & ~(step - 1);
    if (size <= POOL_SMALL_MAX)
        rounded = smaller(rounded, POOL_SMALL_MAX);
    if (rounded - footprint > padding_room(pool, footprint) ||
        budget->held + rounded > budget->held_limit)
        return footprint;
    return rounded;
}

static struct pool_page *page_of(struct pool *pool, uint64_t address)
{
    uint64_t number = address / POOL_PAGE;
    struct pool_page *page;
    HASH_FIND(hh, pool->pages, &number, sizeof number, page);
    if (page)
        return page;
    page = calloc(1, sizeof *page);
    if (!page)
        return NULL;
    page->number = number;
    HASH_ADD(hh, pool->pages, number, sizeof page->number, page);
    if (HASH_ADDED(page))
        return page;
    free(page);
    return NULL;
}

bool pool_add(struct pool *pool, struct pool_block *block)
{
    assert(block->capacity >= pool_footprint(block->size));
    block->page = pool_is_small(block) ? page_of(pool, block->address) : NULL;
    if (pool_is_small(block) && !block->page)
        return false;
    block->pool = pool;
    /* In a page that others have used, its padding may hold their bytes. */
    block->dirty = pool->clears && block->page && block->reusable ? block->capacity : 0;
    if (block->page)
        count_in_page(block, +1, 0);
    pool->budget->held += block->capacity;
    if (pool->misses_paid_at + MOST_FREES_SAVED < pool->frees)
        pool->misses_paid_at = pool->frees - MOST_FREES_SAVED;
    if (block->reusable && pool->misses_paid_at < pool->frees + MOST_FREES_OWED)
        pool->misses_paid_at += FREES_PER_MISS;
    enter_live(block);
    pool->budget->wants_more |=
        block->churns && pool->budget->held > smaller(SMALL_PADDING, pool->budget->allowance);
    return true;
}

void pool_remove(struct pool_block *block)
{
    struct pool *pool = block->pool;
    if (block->state == POOL_LIVE)
        leave_live(block);
    else if (block->state == POOL_CACHED)
        leave_cache(block, pool_bin_of(block));
    pool->budget->held -= block->capacity;
    if (block->page) {
        count_in_page(block, -1, 0);
        if (!block->page->blocks) {
            HASH_DELETE(hh, pool->pages, block->page);
            free(block->page);
        }
    }
    block->pool = NULL;
    block->page = NULL;
}

void pool_claim(struct pool_block *block)
{
    assert(block->state == POOL_LIVE);
    struct pool *pool = block->pool;
    pool->frees++;
    pool->freed[pool_bin(pool_footprint(block->size))] = true;
    /* Kernels often write a little past the end, where the driver leaves room. */
    size_t used = block->reusable ? (block->size + POOL_GRAIN - 1) & -POOL_GRAIN : block->size;
    if (pool->clears && block->dirty < used)
        block->dirty = used;
    leave_live(block);
    make_claimed(block, NULL);
}

void pool_revive(struct pool_block *block)
{
    assert(block->state == POOL_CLAIMED);
    enter_live(block);
}

bool pool_wants(const struct pool_block *block)
{
    const struct pool_budget *budget = block->pool->budget;
    /* Where another block may keep its page mapped, it passes through the cache to be cleared. */
    if (!pool_may_leave(block) && block->page->blocks > 1)
        return excess(budget->cached, budget->allowance) <= POOL_MOST_DEFERRED ||
               may_exceed(budget);
    if (!block->reusable)
        return false;
    if (may_exceed(budget))
        return block->churns || block->capacity <= budget->allowance;
    return block->capacity <= budget->allowance && !exceeds_allowance(budget);
}

void pool_put(struct pool_block *block)
{
    assert(block->state == POOL_CLAIMED);
    struct pool *pool = block->pool;
    block->state = POOL_CACHED;
    block->put_number = pool->puts++;
    count_cached(block, +1);
    DL_PREPEND(pool->bins[pool_bin_of(block)], block);
    if (pool_may_leave(block))
        list_by_age(block);
}

/* `leaving` bytes are on their way out, though still held. */
static bool over_limit(const struct pool_budget *budget, size_t leaving)
{
    size_t held = budget->held - leaving;
    bool automatic = budget->cache_limit == POOL_AUTO_LIMIT;
    return held > budget->held_limit ||
           (automatic && held > 2 * budget->peak + AUTO_SLACK + budget->quarantined) ||
           (exceeds_allowance(budget) && !may_exceed(budget));
}

static bool has_expired(const struct pool_block *block, uint16_t now)
{
    const struct pool_budget *budget = block->pool->budget;
    bool brief = budget->cache_limit == POOL_AUTO_LIMIT && exceeds_allowance(budget);
    return (uint16_t)(now - block->freed_at) > (brief ? POOL_BRIEF_AGE : POOL_LONG_AGE);
}

static bool may_defer(const struct pool *pool)
{
    const struct pool_budget *budget = pool->budget;
    size_t blocks = pool->dirty_blocks, bytes = pool->dirty_bytes;
    return blocks < POOL_MOST_BATCH &&
           pool->misses_paid_at + blocks * FREES_PER_DEFERRED <= pool->frees &&
           bytes <= smaller(pool->may_defer, budget->allowance / 4) &&
           budget->held + bytes <= budget->held_limit;
}

bool pool_clearing_is_due(const struct pool *pool)
{
    return pool->dirty_blocks && pool->churns && !may_defer(pool);
}

bool pool_clearing_is_overdue(const struct pool *pool, uint16_t now)
{
    const struct pool_block *dirty = pool->bins[POOL_DIRTY_BIN];
    return dirty && (has_expired(dirty->prev, now) || over_limit(pool->budget, 0));
}

static struct pool_block *collect(struct pool_block *block, struct pool_block *batch)
{
    leave_cache(block, pool_bin_of(block));
    make_claimed(block, batch);
    return block;
}

struct pool_block *pool_collect_dirty(struct pool *pool)
{
    struct pool_block *batch = NULL;
    for (int i = 0; i < POOL_MOST_BATCH && pool->dirty_blocks; i++)
        batch = collect(pool->bins[POOL_DIRTY_BIN], batch);
    return batch;
}

void pool_cleared(struct pool *pool, uint32_t puts)
{
    struct pool_block **bin = &pool->bins[POOL_CLEARING_BIN];
    while (*bin && (int32_t)(puts - (*bin)->prev->put_number) > 0) {
        struct pool_block *oldest = (*bin)->prev;
        bool was_listed = pool_may_leave(oldest);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list
        DL_DELETE(*bin, oldest);
        oldest->dirty = 0;
        oldest->clearing = false;
        DL_PREPEND(pool->bins[pool_bin_of(oldest)], oldest);
        if (!was_listed)
            list_by_age(oldest);
    }
}

/* A miss costs about the same at every size, so one large block goes in place of many small. */
static struct pool_block *least_worth_keeping(const struct pool *pool)
{
    struct pool_block *worst = pool->by_age;
    double worst_waste = 0;
    for (unsigned bin = 0; bin < POOL_BINS; bin++) {
        struct pool_block *last = pool->bins[bin] ? pool->bins[bin]->prev : NULL;
        double waste = last ? (double)last->capacity * (pool->puts - last->put_number) : 0;
        if (last && waste > worst_waste && pool_may_leave(last)) {
            worst = last;
            worst_waste = waste;
        }
    }
    return worst;
}

/* The block that has to go whatever the limits say, or NULL. */
static struct pool_block *certain_victim(const struct pool *pool, struct pool_eviction eviction)
{
    struct pool_block *oldest = pool->by_age;
    if (oldest)
        return eviction.everything || !oldest->reusable || has_expired(oldest, eviction.now)
                   ? oldest
                   : NULL;
    if (!eviction.everything)
        return NULL;
    return pool->bins[pool->dirty_blocks ? POOL_DIRTY_BIN : POOL_CLEARING_BIN];
}

bool pool_has_victims(const struct pool *pool, struct pool_eviction eviction)
{
    return certain_victim(pool, eviction) || (pool->by_age && over_limit(pool->budget, 0));
}

struct pool_block *pool_evict(struct pool *pool, struct pool_eviction eviction, unsigned most)
{
    struct pool_block *batch = NULL;
    for (size_t leaving = 0; most--; leaving += batch->capacity) {
        struct pool_block *block = certain_victim(pool, eviction);
        if (!block && pool->by_age && over_limit(pool->budget, leaving))
            block = least_worth_keeping(pool);
        if (!block)
            break;
        batch = collect(block, batch);
    }
    return batch;
}
