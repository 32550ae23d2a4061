/* The caching policy. It knows no CUDA, takes no lock and never calls out: the caller fetches,
 * clears and releases the memory, so that no slow call runs under the caller's lock.
 *
 *            pool_claim               pool_put
 *     LIVE ─────────────► CLAIMED ─────────────► CACHED ──► pool_take makes it LIVE again
 *          ◄─────────────         ◄─────────────
 *            pool_revive           pool_collect_dirty, pool_evict
 *
 * pool_add brings a block in, LIVE; pool_remove takes it out from any state. */
#pragma once

#include "pool/block.h"

enum {
    POOL_MOST_BATCH = 128,         /* blocks that pool_collect_dirty returns */
    POOL_MOST_DEFERRED = 40 << 20, /* more would leave the GPU's L2 cache before their reuse */
    POOL_RESERVE_SHARE = 50, /* 2% of the device stays free for the driver and other processes */

    /* The caller's clock counts ticks. */
    POOL_TICKS_PER_SECOND = 40,
    POOL_BRIEF_AGE = POOL_TICKS_PER_SECOND / 10, /* beyond the allowance */
    POOL_LONG_AGE = POOL_TICKS_PER_SECOND * 10,
};
#define POOL_MAX_SIZE ((size_t)1 << 44)
#define POOL_AUTO_LIMIT SIZE_MAX

/* What the pools of one device share. Bytes count as the driver would lay them out. */
struct pool_budget {
    size_t total;
    size_t cache_limit; /* or POOL_AUTO_LIMIT */
    size_t allowance;   /* cache_limit, or 1% of the total */
    size_t held_limit;  /* holding more would eat the reserve; the caller updates it */
    size_t live, peak, padding, cached, held;
    size_t new_padding; /* of `padding`: in blocks whose size does not churn */
    size_t releasable;  /* what the driver would gain if the cache were emptied */
    size_t quarantined; /* of `held`: CLAIMED by guard checks, and no part of the automatic limit */
    bool alone;         /* no other process uses the memory, or the user has set a limit */
    bool wants_more;    /* being alone would raise a limit; the caller resets this */
};

struct pool {
    struct pool_budget *budget;
    size_t guard; /* bytes that a block must have beyond the request */
    bool clears;  /* whether a freed block is dirty */
    bool churns;  /* some size has been freed and asked for again */
    uint32_t puts;
    size_t may_defer; /* bytes; set by a caller that clears a batch for the price of one block */
    size_t dirty_blocks, dirty_bytes;
    uint64_t frees;
    uint64_t misses_paid_at; /* the count of frees that will have made up for the misses */
    struct pool_page *pages;
    struct pool_block *by_age; /* cached blocks that may be evicted, oldest first */
    struct pool_block *bins[POOL_BINS];
    bool freed[POOL_CLASSES];
};

struct pool_eviction {
    uint16_t now;
    bool everything;
};

struct pool_budget pool_budget_for(size_t total, size_t cache_limit);

/* What the bare driver sets aside for a request of 1 to POOL_MAX_SIZE bytes. */
static inline size_t pool_footprint(size_t size)
{
    size_t unit = size <= POOL_SMALL_MAX ? POOL_GRAIN : POOL_PAGE;
    return (size + unit - 1) & ~(unit - 1);
}

/* A clean block for `size` bytes, now LIVE, or NULL. */
struct pool_block *pool_take(struct pool *pool, size_t size);

/* How much to fetch after a miss: the size class, or just the footprint. */
size_t pool_capacity_for(const struct pool *pool, size_t size);

/* The caller has set address, size, capacity and reusable. False if malloc failed. */
bool pool_add(struct pool *pool, struct pool_block *block);
void pool_remove(struct pool_block *block);

void pool_claim(struct pool_block *block);
void pool_revive(struct pool_block *block);

/* False if the block would be evicted as soon as it was cached. */
bool pool_wants(const struct pool_block *block);

void pool_put(struct pool_block *block);

/* Whether dirty blocks should be cleared now: to be reused, or so that they can be evicted. */
bool pool_clearing_is_due(const struct pool *pool);
bool pool_clearing_is_overdue(const struct pool *pool, uint16_t now);

/* Returns a batch. The caller starts to clear it, sets `clearing` and puts it back. */
struct pool_block *pool_collect_dirty(struct pool *pool);

/* The clearing has ended for the blocks that were put before `puts` had that value. */
void pool_cleared(struct pool *pool, uint32_t puts);

bool pool_has_victims(const struct pool *pool, struct pool_eviction eviction);

/* Returns up to `most` blocks for the caller to release and pool_remove. */
struct pool_block *pool_evict(struct pool *pool, struct pool_eviction eviction, unsigned most);
