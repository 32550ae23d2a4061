/* A block as the pool sees it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool;
struct pool_page;

enum {
    /* How the driver lays memory out: small blocks share pages, large ones take whole pages. */
    POOL_GRAIN = 512,
    POOL_PAGE = 2 << 20,
    POOL_SMALL_MAX = POOL_PAGE - POOL_GRAIN,

    POOL_SMALL_CLASSES = 80,
    POOL_CLASSES = POOL_SMALL_CLASSES + 200, /* each has a bin of clean blocks */
    POOL_DIRTY_BIN = POOL_CLASSES,
    POOL_CLEARING_BIN,
    POOL_SPENT_BIN, /* clean, but not reusable */
    POOL_BINS,
};

enum pool_state {
    POOL_LIVE,
    POOL_CLAIMED, /* in one thread's hands while it talks to the driver */
    POOL_CACHED,
};

struct pool_block {
    uint64_t address;
    size_t size;     /* as last requested */
    size_t capacity; /* a whole number of grains or pages */
    size_t dirty;    /* leading bytes that have to be cleared */
    struct pool *pool;
    struct pool_page *page;         /* small blocks only */
    struct pool_block *prev, *next; /* its bin; while CLAIMED, `next` chains a batch */
    struct pool_block *older, *newer;
    uint32_t put_number; /* the pool's `puts` when it was put */
    uint16_t freed_at;   /* in ticks; the caller sets it at the free */
    uint8_t state;       /* enum pool_state */
    bool reusable : 1;   /* if not, it can only wait in the cache to be evicted */
    bool clearing : 1;   /* the caller has started to clear it */
    bool churns : 1;     /* its size had been freed before it was asked for */
};
