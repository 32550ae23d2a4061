#include "heap.h"

#include "expect.h"

void heap_init(struct heap *heap, size_t device_bytes)
{
    *heap = (struct heap){
        .budget = pool_budget_for(device_bytes),
        .next_small = (uint64_t)1 << 40,
        .next_large = (uint64_t)1 << 50,
    };
    pool_init(&heap->pool, &heap->budget, POOL_ZEROS_LIKE_DRIVER);
    heap->pool.defers = true;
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
    return block;
}

void heap_evict(struct heap *heap, struct pool_eviction eviction)
{
    for (struct pool_block *block = pool_evict(&heap->pool, eviction), *next; block; block = next) {
        next = block->next;
        pool_remove(block);
        free(block);
        heap->evictions++;
    }
}

void heap_free(struct heap *heap, struct pool_block *block)
{
    pool_claim(block);
    struct pool_block *next;
    for (block = pool_collect_dirty(&heap->pool, block); block; block = next) {
        next = block->next;
        heap->cleared_bytes += block->to_clear ? block->dirty : 0;
        pool_put(block, heap->now);
    }
    heap_evict(heap, (struct pool_eviction){0});
}
