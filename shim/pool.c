/* Every block is one whole driver allocation, so any cached block can go back on its own and an
 * IPC handle opens at the right byte. A miss is rounded up to one of 8 classes per doubling. A
 * request takes the most recently freed block of the smallest class that fits, up to 8 times its
 * footprint, looking at no more than 4 blocks in each of 25 bins. Over a limit, the block that goes
 * is the one with the greatest product of size and time unused.
 *
 * The driver hands out zeros whenever it maps a new page: for every large block, and for small
 * ones after the last small one was freed. Clearing at just those moments gives the program the
 * zeros that it would have had. One case is left: a dirty small block that went back to the driver
 * leaves old bytes in a page that our cached blocks keep mapped, and a later miss could get them.
 * So once such a pool has no small block live it gives all of them back, which unmaps the pages.
 *
 * A large block may wait in the cache, out of every request's reach, until a later free clears it
 * with others. Its absence costs misses, so the blocks that may wait are earned: one for every 4
 * frees, where a miss takes away 50 frees. Deferring thus stops while more than 2% of requests
 * have missed. */
#include "pool_internal.h"

#include <assert.h>
#include <stdlib.h>

enum {
    BLOCKS_TRIED_PER_BIN = 4,
    MOST_OVERSIZE = 8,
    AUTO_SLACK = 128 << 20,

    MOST_DEFERRED_BLOCKS = 31,
    MOST_DEFERRED_BYTES = 64 << 20,
    FREES_PER_DEFERRED = 4,
    FREES_PER_MISS = 50,
    MOST_FREES_SAVED = MOST_DEFERRED_BLOCKS * FREES_PER_DEFERRED + 2 * FREES_PER_MISS,
};

struct pool_budget pool_budget_for(size_t total)
{
    /* A program that leaves 2% free must still fit, with room for small blocks' pages. */
    return (struct pool_budget){
        .cache_limit = POOL_AUTO_LIMIT, .padding_limit = total / 64, .held_limit = total};
}

void pool_init(struct pool *pool, struct pool_budget *budget, enum pool_zeros zeros)
{
    *pool = (struct pool){.budget = budget, .zeros = zeros};
}

static bool page_is_idle(const struct pool_page *page)
{
    return page->blocks && page->blocks == page->cached;
}

static void count_in_page(const struct pool_block *block, int blocks, int cached)
{
    struct pool_page *page = block->page;
    size_t *releasable = &block->pool->budget->releasable;
    *releasable -= page_is_idle(page) ? POOL_PAGE : 0;
    page->blocks += blocks;
    page->cached += cached;
    *releasable += page_is_idle(page) ? POOL_PAGE : 0;
}

static void enter_live(struct pool_block *block)
{
    struct pool_budget *budget = block->pool->budget;
    size_t footprint = pool_footprint(block->size);
    block->state = POOL_LIVE;
    block->pool->small_live += pool_is_small(block);
    budget->padding += block->capacity - footprint;
    budget->live += footprint;
    if (budget->peak < budget->live)
        budget->peak = budget->live;
}

static void leave_live(struct pool_block *block)
{
    struct pool_budget *budget = block->pool->budget;
    size_t footprint = pool_footprint(block->size);
    block->pool->small_live -= pool_is_small(block);
    budget->padding -= block->capacity - footprint;
    budget->live -= footprint;
    if (block->pool->zeros != POOL_ZEROS_NONE && block->dirty < block->size)
        block->dirty = block->size;
}

static void enter_limbo(struct pool_block *block, struct pool_block *batch)
{
    block->state = POOL_LIMBO;
    block->next = batch;
    block->to_clear = false;
    block->pool->budget->in_limbo++;
}

static void count_dirty(const struct pool_block *block, int change)
{
    struct pool *pool = block->pool;
    if (pool_is_deferred(block)) {
        pool->deferred_blocks += change;
        pool->deferred_bytes += change * block->capacity;
    } else if (block->dirty) {
        pool->small_dirty += change;
    }
}

static void enter_cache(struct pool_block *block, uint16_t now)
{
    struct pool *pool = block->pool;
    block->state = POOL_CACHED;
    block->cached_at = now;
    block->put_number = pool->puts++;
    pool->budget->cached += block->capacity;
    if (pool_is_small(block))
        count_in_page(block, 0, +1);
    else
        pool->budget->releasable += block->capacity;
    if (!block->reusable) {
        DL_PREPEND2(pool->by_age, block, older, newer);
        return;
    }
    DL_APPEND2(pool->by_age, block, older, newer);

    /* Dirty blocks stand before clean ones, so pool_collect_dirty finds them without a search. */
    struct pool_block **bin = &pool->bins[pool_bin_of(block)];
    count_dirty(block, +1);
    if (!block->dirty && *bin && (*bin)->dirty)
        DL_APPEND(*bin, block);
    else
        DL_PREPEND(*bin, block);
}

static void leave_cache(struct pool_block *block)
{
    struct pool *pool = block->pool;
    pool->budget->cached -= block->capacity;
    if (pool_is_small(block))
        count_in_page(block, 0, -1);
    else
        pool->budget->releasable -= block->capacity;
    DL_DELETE2(pool->by_age, block, older, newer);
    if (block->reusable) {
        count_dirty(block, -1);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list
        DL_DELETE(pool->bins[pool_bin_of(block)], block);
    }
}

static size_t padding_room(const struct pool_budget *budget)
{
    return budget->padding < budget->padding_limit ? budget->padding_limit - budget->padding : 0;
}

struct pool_block *pool_take(struct pool *pool, size_t size)
{
    assert(size && size <= POOL_MAX_SIZE);
    size_t least = pool_footprint(size + pool->guard), room = padding_room(pool->budget);
    /* All of a guard is read at every free, so it is kept short. */
    size_t most = (pool->guard ? 2 : MOST_OVERSIZE) * least;
    most = least + room < most ? least + room : most;
    if (least <= POOL_SMALL_MAX && pool_small_must_go(pool))
        return NULL;
    if (least <= POOL_SMALL_MAX && most > POOL_SMALL_MAX)
        most = POOL_SMALL_MAX;

    for (unsigned bin = pool_bin(least), last = pool_bin(most); bin <= last; bin++) {
        struct pool_block *block = pool->bins[bin];
        for (int tried = 0; block && tried < BLOCKS_TRIED_PER_BIN; block = block->next, tried++) {
            if (block->capacity < least || block->capacity > most)
                continue;
            leave_cache(block);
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
    if (rounded - footprint > padding_room(budget) || budget->held + rounded > budget->held_limit)
        return footprint;
    return rounded;
}

static struct pool_page *find_page(const struct pool *pool, uint64_t address)
{
    uint64_t number = address / POOL_PAGE;
    struct pool_page *page;
    HASH_FIND(hh, pool->pages, &number, sizeof number, page);
    return page;
}

static struct pool_page *page_of(struct pool *pool, uint64_t address)
{
    struct pool_page *page = find_page(pool, address);
    if (page)
        return page;
    page = calloc(1, sizeof *page);
    if (!page)
        return NULL;
    page->number = address / POOL_PAGE;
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
    block->dirty = 0;
    if (block->page) {
        pool->small_blocks++;
        count_in_page(block, +1, 0);
        pool->tainted |= pool->stays_tainted;
    }
    pool->budget->held += block->capacity;
    if (pool->misses_paid_at + MOST_FREES_SAVED < pool->frees)
        pool->misses_paid_at = pool->frees - MOST_FREES_SAVED;
    pool->misses_paid_at += FREES_PER_MISS;
    enter_live(block);
    return true;
}

void pool_remove(struct pool_block *block)
{
    struct pool *pool = block->pool;
    if (block->state == POOL_LIVE)
        leave_live(block);
    else if (block->state == POOL_CACHED)
        leave_cache(block);
    else
        pool->budget->in_limbo--;
    pool->budget->held -= block->capacity;
    if (block->page) {
        count_in_page(block, -1, 0);
        if (!block->page->blocks) {
            HASH_DELETE(hh, pool->pages, block->page);
            free(block->page);
        }
        pool->small_blocks--;
    }
    /* The driver also puts a block of under a page into a page of small ones, if there is room.
     * A taint is renewed because it ends with the last small block. */
    if (pool->tainted || (block->dirty && (block->page || find_page(pool, block->address))))
        pool_taint(pool);
    block->pool = NULL;
    block->page = NULL;
}

/* Where all blocks have to be filled, the caller also fills those that it fetches. */
void pool_taint(struct pool *pool)
{
    pool->tainted = pool->zeros == POOL_ZEROS_LIKE_DRIVER && pool->small_blocks;
}

void pool_taint_for_good(struct pool *pool)
{
    pool->stays_tainted = pool->zeros == POOL_ZEROS_LIKE_DRIVER;
    pool_taint(pool);
}

bool pool_wants(const struct pool_block *block)
{
    return block->reusable && block->capacity <= block->pool->budget->cache_limit;
}

void pool_claim(struct pool_block *block)
{
    assert(block->state == POOL_LIVE);
    block->pool->frees++;
    leave_live(block);
    enter_limbo(block, NULL);
}

void pool_revive(struct pool_block *block)
{
    assert(block->state == POOL_LIMBO);
    block->pool->budget->in_limbo--;
    enter_live(block);
}

static bool may_defer(const struct pool *pool, const struct pool_block *block)
{
    const struct pool_budget *budget = pool->budget;
    size_t blocks = pool->deferred_blocks + 1, bytes = pool->deferred_bytes + block->capacity;
    return pool->defers && blocks <= MOST_DEFERRED_BLOCKS && bytes <= MOST_DEFERRED_BYTES &&
           pool->misses_paid_at + blocks * FREES_PER_DEFERRED <= pool->frees &&
           bytes <= budget->cache_limit / 2 && budget->held + bytes <= budget->held_limit;
}

static struct pool_block *collect_bin(struct pool *pool, unsigned bin, struct pool_block *batch)
{
    for (struct pool_block *block; (block = pool->bins[bin]) && block->dirty; batch = block) {
        leave_cache(block);
        enter_limbo(block, batch);
    }
    return batch;
}

struct pool_block *pool_collect_dirty(struct pool *pool, struct pool_block *freed)
{
    bool small = pool->zeros == POOL_ZEROS_ALL || (!pool->small_live && !pool->tainted);
    bool large = freed && pool_is_deferred(freed) && !may_defer(pool, freed);
    struct pool_block *batch = large ? collect_bin(pool, POOL_DEFERRED_BIN, freed) : freed;
    for (unsigned bin = 0; small && pool->small_dirty; bin++)
        batch = collect_bin(pool, bin, batch);
    for (struct pool_block *block = batch; block; block = block->next)
        block->to_clear = block->dirty && (pool_is_small(block) ? small : large);
    return batch;
}

void pool_put(struct pool_block *block, uint16_t now)
{
    assert(block->state == POOL_LIMBO);
    block->pool->budget->in_limbo--;
    if (block->to_clear && block->reusable)
        block->dirty = 0;
    enter_cache(block, now);
}

/* `leaving` bytes are on their way out, though still held. */
static bool over_limit(const struct pool_budget *budget, size_t leaving)
{
    size_t held = budget->held - leaving;
    if (held > budget->held_limit)
        return true;
    if (budget->cache_limit == POOL_AUTO_LIMIT)
        return held > 2 * budget->peak + AUTO_SLACK + budget->set_aside;
    return budget->cached > budget->cache_limit;
}

static bool oldest_must_go(const struct pool *pool, struct pool_eviction eviction)
{
    const struct pool_block *oldest = pool->by_age;
    return eviction.everything || !oldest->reusable ||
           (eviction.max_age && (uint16_t)(eviction.now - oldest->cached_at) > eviction.max_age);
}

/* A miss costs about the same at every size, so one large block goes in place of many small. */
static struct pool_block *least_worth_keeping(const struct pool *pool)
{
    struct pool_block *worst = pool->by_age;
    double worst_waste = 0;
    for (unsigned bin = 0; bin < POOL_BINS; bin++) {
        struct pool_block *last = pool->bins[bin] ? pool->bins[bin]->prev : NULL;
        double waste = last ? (double)last->capacity * (pool->puts - last->put_number) : 0;
        if (waste > worst_waste) {
            worst = last;
            worst_waste = waste;
        }
    }
    return worst;
}

bool pool_has_victims(const struct pool *pool, struct pool_eviction eviction)
{
    return pool->by_age && (oldest_must_go(pool, eviction) || over_limit(pool->budget, 0) ||
                            pool_small_must_go(pool));
}

struct pool_block *pool_evict(struct pool *pool, struct pool_eviction eviction)
{
    struct pool_block *batch = NULL;
    size_t leaving = 0;
    for (unsigned bin = 0; pool_small_must_go(pool) && bin < POOL_SMALL_BINS; bin++) {
        for (struct pool_block *block; (block = pool->bins[bin]); batch = block) {
            leave_cache(block);
            enter_limbo(block, batch);
            leaving += block->capacity;
        }
    }
    while (pool->by_age) {
        bool oldest = oldest_must_go(pool, eviction);
        if (!oldest && !over_limit(pool->budget, leaving))
            break;
        struct pool_block *block = oldest ? pool->by_age : least_worth_keeping(pool);
        leave_cache(block);
        enter_limbo(block, batch);
        leaving += block->capacity;
        batch = block;
    }
    return batch;
}
