#include "heap.h"

#include "expect.h"

void heap_init(struct heap *heap, size_t device_bytes)
{
    *heap = (struct heap){
        .budget = pool_budget_for(device_bytes, POOL_AUTO_LIMIT),
        .next_small = (uint64_t)1 << 40,
        .next_large = (uint64_t)1 << 50,
    };
    heap->budget.alone = true;
    heap->pool =
        (struct pool){.budget = &heap->budget, .clears = true, .may_defer = POOL_MOST_DEFERRED};
}

void heap_destroy(struct heap *heap)
{
    heap_evict(heap, (struct pool_eviction){.everything = true});
    EXPECT_EQUAL(heap->budget.held, 0);
    EXPECT(!heap->pool.pages);
}

static uint64_t place(struct heap *heap, size_t capacity)
{
    uint64_t *next = capacity <= POOL_SMALL_MAX ? &heap->next_small : &heap->next_large;
    if (*next % POOL_PAGE && *next % POOL_PAGE + capacity > POOL_PAGE)
        *next += POOL_PAGE - *next % POOL_PAGE;
    *next += capacity;
    return *next - capacity;
}

struct pool_block *heap_alloc(struct heap *heap, size_t size)
{
    heap->requests++;
    struct pool_block *block = pool_take(&heap->pool, size);
    if (block)
        return block;
    heap->misses++;
    block = calloc(1, sizeof *block);
    EXPECT(block);
    block->size = size;
    block->capacity = pool_capacity_for(&heap->pool, size);
    block->address = place(heap, block->capacity);
    block->reusable = true;
    EXPECT(pool_add(&heap->pool, block));
    if (heap->peak_held < heap->budget.held)
        heap->peak_held = heap->budget.held;
    heap_evict(heap, (struct pool_eviction){.now = heap->now});
    return block;
}

static void discard(struct pool_block *block)
{
    pool_remove(block);
    free(block);
}

void heap_evict(struct heap *heap, struct pool_eviction eviction)
{
    for (struct pool_block *block; (block = pool_evict(&heap->pool, eviction, 1));) {
        discard(block);
        heap->evictions++;
    }
}

/* The worst case: no clearing ends before the next free has waited for it. */
void heap_free(struct heap *heap, struct pool_block *block)
{
    struct pool *pool = &heap->pool;
    pool_claim(block);
    if (!pool_wants(block)) {
        discard(block);
        return;
    }
    pool_cleared(pool, pool->puts);
    block->freed_at = heap->now;
    pool_put(block);
    heap_evict(heap, (struct pool_eviction){.now = heap->now});
    if (!pool_clearing_is_due(pool) && !pool_clearing_is_overdue(pool, heap->now))
        return;
    struct pool_block *next;
    for (block = pool_collect_dirty(pool); block; block = next) {
        next = block->next;
        heap->cleared_bytes += block->dirty;
        block->clearing = true;
        pool_put(block);
    }
}
