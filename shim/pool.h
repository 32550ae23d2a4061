/* The caching policy. It knows no CUDA, takes no lock and never calls out: the caller fetches and
 * releases the memory, so that no slow call runs under the caller's lock.
 *
 *            pool_claim             pool_put
 *     LIVE ─────────────► LIMBO ─────────────► CACHED ──► pool_take makes it LIVE again
 *          ◄─────────────       ◄─────────────
 *            pool_revive         pool_collect_dirty, pool_evict
 *
 * pool_add brings a block in, LIVE; pool_remove takes it out from any state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* How the driver lays memory out: small blocks share pages, large ones take whole pages. */
    POOL_GRAIN = 512,
    POOL_SMALL_MAX = 1 << 20,
    POOL_PAGE = 2 << 20,

    POOL_SMALL_BINS = 73,
    POOL_DEFERRED_BIN = POOL_SMALL_BINS + 200, /* large blocks that are still to be cleared */
    POOL_BINS,
};
#define POOL_MAX_SIZE ((size_t)1 << 44)
#define POOL_AUTO_LIMIT SIZE_MAX

enum pool_state {
    POOL_LIVE,
    POOL_LIMBO, /* in one thread's hands while it talks to the driver */
    POOL_CACHED,
};

/* Which blocks must read zero when they are handed out again. */
enum pool_zeros {
    POOL_ZEROS_NONE,
    POOL_ZEROS_LIKE_DRIVER, /* large ones always, small ones once no small one is live */
    POOL_ZEROS_ALL,
};

struct pool_block {
    uint64_t address;
    size_t size;     /* as last requested */
    size_t capacity; /* a whole number of grains or pages */
    size_t dirty;    /* leading bytes that may not be zero, where that matters */
    struct pool *pool;
    struct pool_page *page;         /* small blocks only */
    struct pool_block *prev, *next; /* its bin; in LIMBO, `next` chains a batch */
    struct pool_block *older, *newer;
    uint32_t put_number; /* its pool's count of pool_put calls, at its own */
    uint16_t cached_at;
    uint8_t state;     /* enum pool_state */
    bool reusable : 1; /* if not, it can only wait in the cache to be evicted */
    bool to_clear : 1; /* LIMBO: the caller zeroes `dirty` bytes before pool_put */
};

/* What the pools of one device share. Bytes count as the driver would lay them out. */
struct pool_budget {
    size_t cache_limit;   /* or POOL_AUTO_LIMIT: hold at most twice the peak, plus 128 MiB */
    size_t padding_limit; /* padding in live blocks, which nothing can give back */
    size_t held_limit;    /* beyond it the device is nearly full; the caller keeps it fresh */
    size_t live, peak, padding, cached, held;
    size_t releasable; /* what the driver would gain if the cache were emptied */
    size_t set_aside;  /* of `held`: in LIMBO for long, and no part of the automatic limit */
    size_t in_limbo;   /* blocks */
};

struct pool {
    struct pool_budget *budget;
    enum pool_zeros zeros;
    size_t guard; /* bytes that a block must have beyond the request */
    size_t small_blocks, small_live, small_dirty;
    size_t deferred_blocks, deferred_bytes;
    uint64_t frees;
    uint64_t misses_paid_at; /* the count of frees that will have made up for the misses */
    uint32_t puts;
    bool defers;        /* set by a caller that clears a batch for the price of one block */
    bool tainted;       /* a dirty small block went back to a page that our cache keeps alive */
    bool stays_tainted; /* whenever it has a small block */
    struct pool_page *pages;
    struct pool_block *by_age; /* cached blocks, oldest first */
    struct pool_block *bins[POOL_BINS];
};

/* What to evict besides the blocks that the limits rule out. */
struct pool_eviction {
    bool everything;
    uint16_t now, max_age; /* in the unit of pool_put's `now`; max_age 0 spares every age */
};

/* The default limits for a device with that much memory. */
struct pool_budget pool_budget_for(size_t total);

void pool_init(struct pool *pool, struct pool_budget *budget, enum pool_zeros zeros);

/* What the bare driver sets aside for a request of 1 to POOL_MAX_SIZE bytes. */
static inline size_t pool_footprint(size_t size)
{
    size_t unit = size <= POOL_SMALL_MAX ? POOL_GRAIN : POOL_PAGE;
    return (size + unit - 1) & ~(unit - 1);
}

/* Whether a small block could hold old bytes where the driver's would be zero, until an eviction.
 */
static inline bool pool_small_must_go(const struct pool *pool)
{
    return pool->tainted && !pool->small_live;
}

/* A cached block for `size` bytes, now LIVE, or NULL. */
struct pool_block *pool_take(struct pool *pool, size_t size);

/* How much to fetch after a miss: the size class, or the footprint where room is short. */
size_t pool_capacity_for(const struct pool *pool, size_t size);

/* The caller has set address, size, capacity and reusable. False if malloc failed. */
bool pool_add(struct pool *pool, struct pool_block *block);
void pool_remove(struct pool_block *block);

/* A page of its small blocks holds old bytes, or is about to. pool_remove finds that out itself,
 * but only after the driver could have handed them to another thread. */
void pool_taint(struct pool *pool);

/* The same, where a block that has left the pool may keep that page mapped for an unknown time. */
void pool_taint_for_good(struct pool *pool);

/* Whether caching the block would be more than a detour to its eviction. */
bool pool_wants(const struct pool_block *block);

void pool_claim(struct pool_block *block);
void pool_revive(struct pool_block *block);

/* Chains before `freed` the cached blocks that have to be cleared now, and marks those of the whole
 * batch that do. Call it after pool_claim, and with NULL after pool_put until it returns NULL. */
struct pool_block *pool_collect_dirty(struct pool *pool, struct pool_block *freed);

void pool_put(struct pool_block *block, uint16_t now);

bool pool_has_victims(const struct pool *pool, struct pool_eviction eviction);

/* Returns a batch for the caller to release and pool_remove. */
struct pool_block *pool_evict(struct pool *pool, struct pool_eviction eviction);

/* Returns NULL, or the invariant that does not hold. `pools` are all that share one budget. */
const char *pool_check(struct pool *const *pools, size_t count);
