/* A pool over make-believe memory, driven as the hooks drive it. */
#pragma once

#include "pool/pool.h"

#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

struct heap {
    struct pool pool;
    struct pool_budget budget;
    uint64_t next_small, next_large;
    uint16_t now;
    size_t requests, misses, evictions, cleared_bytes, peak_held;
};

/* With the limits that the library sets for a device of that size, which it has to itself. */
void heap_init(struct heap *heap, size_t device_bytes);
void heap_destroy(struct heap *heap);

struct pool_block *heap_alloc(struct heap *heap, size_t size);
void heap_free(struct heap *heap, struct pool_block *block);
void heap_evict(struct heap *heap, struct pool_eviction eviction);
