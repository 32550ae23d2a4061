#include "expect.h"
#include "heap.h"
#include "pool_check.h"

static struct heap heap;

static void check(void)
{
    const char *broken = pool_check(&heap.pool);
    if (broken)
        fprintf(stderr, "pool_check: %s\n", broken);
    EXPECT(!broken);
}

static struct pool_block *take(size_t size)
{
    struct pool_block *block = heap_alloc(&heap, size);
    check();
    return block;
}

static void give(struct pool_block *block)
{
    heap_free(&heap, block);
    check();
}

static void start_churning(void)
{
    give(take(1));
    give(take(1));
}

static void sizes_are_exact_until_one_churns(void)
{
    give(take(40 * MiB));
    EXPECT_EQUAL(pool_capacity_for(&heap.pool, 33 * MiB), 34 * MiB);
    start_churning();
    EXPECT_EQUAL(pool_capacity_for(&heap.pool, 33 * MiB), 36 * MiB);
}

static void sizes_round_to_eight_classes_per_doubling(void)
{
    start_churning();
    give(take(GiB + 1));
    const size_t cases[][2] = {
        {1, 512},
        {513, 1024},
        {8 * KiB + 1, 9 * KiB},
        {MiB, MiB},
        {MiB + 1, 1152 * KiB},
        {2 * MiB - KiB, POOL_SMALL_MAX},
        {2 * MiB - 1, 2 * MiB},
        {33 * MiB, 36 * MiB},
        {GiB + 1, 1152 * MiB},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_EQUAL(pool_capacity_for(&heap.pool, cases[i][0]), cases[i][1]);
}

static void every_size_is_cached(void)
{
    heap.budget = pool_budget_for(POOL_MAX_SIZE * 4, POOL_MAX_SIZE * 4);
    for (size_t size = 1; size <= POOL_MAX_SIZE; size += size / 3 + 1) {
        give(take(size));
        give(take(size));
        give(take(size));
        size_t misses = heap.misses;
        give(take(size));
        EXPECT_EQUAL(heap.misses, misses);
    }
}

static void a_block_serves_down_to_an_eighth_of_its_size(void)
{
    heap.pool.clears = false;
    start_churning();
    give(take(64 * MiB));
    give(take(8 * MiB));
    EXPECT_EQUAL(heap.misses, 2);
    give(take(6 * MiB));
    EXPECT_EQUAL(heap.misses, 3);
}

static void large_blocks_never_serve_small_requests(void)
{
    heap.pool.clears = false;
    start_churning();
    give(take(2 * MiB));
    give(take(MiB));
    EXPECT_EQUAL(heap.misses, 3);
}

static size_t padding_of_thirty(size_t size)
{
    struct pool_block *blocks[30];
    for (int i = 0; i < 30; i++)
        blocks[i] = take(size);
    size_t padding = heap.budget.padding;
    for (int i = 0; i < 30; i++)
        give(blocks[i]);
    return padding;
}

static void only_a_lone_process_pads_much_and_only_sizes_that_churn(void)
{
    start_churning();
    EXPECT_EQUAL(padding_of_thirty(512 * MiB + 1), 62 * MiB);
    heap_evict(&heap, (struct pool_eviction){.everything = true});
    size_t padding = padding_of_thirty(512 * MiB + 1);
    EXPECT(padding > 512 * MiB && padding < 80 * GiB / 64);
    heap_evict(&heap, (struct pool_eviction){.everything = true});
    heap.budget.alone = false;
    EXPECT_EQUAL(padding_of_thirty(512 * MiB + 1), 62 * MiB);
}

static void a_program_that_has_filled_the_device_gets_little_padding(void)
{
    give(take(79 * GiB));
    start_churning();
    give(take(512 * MiB + 1));
    EXPECT_EQUAL(padding_of_thirty(512 * MiB + 1), 0);
}

static void beyond_the_allowance_a_block_stays_if_it_churns_alone_and_briefly(void)
{
    give(take(2 * GiB));
    EXPECT(!heap.budget.cached && !heap.budget.wants_more);
    heap.budget.alone = false;
    give(take(2 * GiB));
    EXPECT(!heap.budget.cached && heap.budget.wants_more);
    heap.budget.alone = true;
    give(take(2 * GiB));
    heap_evict(&heap, (struct pool_eviction){.now = POOL_BRIEF_AGE});
    EXPECT_EQUAL(heap.budget.cached, 2 * GiB);
    heap_evict(&heap, (struct pool_eviction){.now = POOL_BRIEF_AGE + 1});
    EXPECT_EQUAL(heap.budget.cached, 0);

    give(take(2 * GiB));
    heap.budget.alone = false;
    heap_evict(&heap, (struct pool_eviction){0});
    EXPECT_EQUAL(heap.budget.cached, 0);
}

static void a_full_device_stops_rounding_and_caching(void)
{
    heap.budget.held_limit = 30 * MiB;
    heap.pool.churns = true;
    struct pool_block *block = take(33 * MiB);
    EXPECT_EQUAL(block->capacity, 34 * MiB);
    give(block);
    EXPECT_EQUAL(heap.budget.held, 0);
}

static void held_memory_follows_the_peak(void)
{
    for (size_t size = 100 * MiB; size < 4 * GiB; size += size / 4) {
        give(take(size));
        give(take(size));
        EXPECT(heap.budget.held <= 2 * heap.budget.peak + 128 * MiB);
    }
    EXPECT(heap.evictions > 0);
}

static void a_large_idle_block_goes_before_a_small_older_one(void)
{
    heap.budget.cache_limit = heap.budget.allowance = 50 * MiB;
    heap.pool.clears = false;
    struct pool_block *small = take(2 * MiB), *large = take(20 * MiB), *newest = take(30 * MiB);
    give(small);
    give(large);
    give(newest);
    EXPECT_EQUAL(heap.budget.cached, 32 * MiB);
}

static void only_old_blocks_expire(void)
{
    give(take(2 * MiB));
    heap.now = 5;
    give(take(16 * MiB));
    heap_evict(&heap, (struct pool_eviction){.now = POOL_LONG_AGE + 1});
    EXPECT_EQUAL(heap.budget.cached, 16 * MiB);
}

static void a_large_block_is_cleared_as_far_as_it_was_used(void)
{
    give(take(3 * MiB + 5));
    EXPECT_EQUAL(heap.cleared_bytes, 0);
    give(take(3 * MiB + 5));
    EXPECT_EQUAL(heap.cleared_bytes, 2 * (3 * MiB + POOL_GRAIN));
}

/* Returns the most blocks that waited to be cleared. */
static size_t churn(size_t size, int frees)
{
    size_t most = 0;
    for (int i = 0; i < frees; i++) {
        struct pool_block *block = take(size);
        EXPECT(!block->dirty);
        give(block);
        most = most < heap.pool.dirty_blocks ? heap.pool.dirty_blocks : most;
    }
    return most;
}

static void deferring_is_earned_and_keeps_misses_near_two_percent(void)
{
    churn(2 * MiB, 1);
    EXPECT_EQUAL(churn(2 * MiB, 50), 0);
    for (int i = 0; i < 2000; i++) {
        churn(2 * MiB, 1);
        EXPECT(heap.misses <= 3 + heap.requests / 50);
    }
    EXPECT_EQUAL(churn(2 * MiB, 100), 20);
    EXPECT_EQUAL(heap.misses, 22);
}

static void at_most_40_mib_wait_to_be_cleared(void)
{
    EXPECT_EQUAL(churn(16 * MiB, 1000), 2);
    churn(66 * MiB, 1);
    EXPECT_EQUAL(heap.pool.dirty_blocks, 0);
}

static void deferring_leaves_room_under_the_limits(void)
{
    heap.budget.cache_limit = heap.budget.allowance = 32 * MiB;
    EXPECT_EQUAL(churn(4 * MiB, 1000), 2);
    EXPECT_EQUAL(heap.evictions, 0);
    heap.budget.held_limit = heap.budget.held;
    churn(4 * MiB, 1);
    EXPECT_EQUAL(churn(4 * MiB, 100), 0);
}

static void a_run_of_misses_stops_deferring(void)
{
    churn(2 * MiB, 10000);
    struct pool_block *blocks[14];
    for (int i = 0; i < 14; i++)
        blocks[i] = take(100 * MiB);
    EXPECT_EQUAL(churn(2 * MiB, 20), 0);
    for (int i = 0; i < 14; i++)
        give(blocks[i]);
}

static void a_long_start_up_is_soon_made_up_for(void)
{
    static struct pool_block *blocks[5000];
    for (int i = 0; i < 5000; i++)
        blocks[i] = take(512);
    EXPECT(churn(2 * MiB, 10000) > 0);
    for (int i = 0; i < 5000; i++)
        give(blocks[i]);
}

static void a_small_block_leaves_only_when_it_is_clean_or_all_do(void)
{
    struct pool_eviction later = {.now = POOL_LONG_AGE + 1};
    give(take(4000));
    EXPECT(!pool_has_victims(&heap.pool, later) && pool_clearing_is_overdue(&heap.pool, later.now));
    EXPECT(pool_has_victims(&heap.pool, (struct pool_eviction){.everything = true}));
    give(take(4000));
    EXPECT(!pool_has_victims(&heap.pool, later));
    pool_cleared(&heap.pool, heap.pool.puts);
    heap_evict(&heap, later);
    EXPECT_EQUAL(heap.budget.held, 0);
}

static void a_wait_vouches_only_for_clearing_that_began_before_it(void)
{
    uint32_t before = heap.pool.puts;
    start_churning();
    pool_cleared(&heap.pool, before);
    EXPECT(!pool_take(&heap.pool, 1));
}

static void only_whole_pages_count_as_free(void)
{
    struct pool_block *keeper = take(100);
    give(take(4000));
    EXPECT_EQUAL(heap.budget.releasable, 0);
    give(keeper);
    EXPECT_EQUAL(heap.budget.releasable, 2 * MiB);
}

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 24;
}

static void random_use_keeps_the_invariants(void)
{
    enum {
        SLOTS = 48
    };
    struct pool_block *live[SLOTS] = {0};
    for (int step = 0; step < 40000; step++) {
        struct pool_block **slot = &live[next_random() % (step % 4000 < 2000 ? SLOTS : 3)];
        if (step % 4000 == 2000) {
            for (int i = 3; i < SLOTS; i++) {
                if (live[i])
                    give(live[i]);
                live[i] = NULL;
            }
        } else if (*slot) {
            (*slot)->reusable &= next_random() % 100 != 0;
            give(*slot);
            *slot = NULL;
        } else {
            size_t size = 1 + next_random() % ((size_t)1 << next_random() % 31);
            size_t misses = heap.misses;
            *slot = take(size);
            EXPECT((*slot)->capacity >= size && (*slot)->capacity <= 8 * pool_footprint(size));
            heap.pool.misses_paid_at *= step % 1000 < 500; /* or it would never defer */
            EXPECT(!(*slot)->dirty || heap.misses > misses);
            for (int i = 0; i < SLOTS; i++)
                EXPECT(&live[i] == slot || live[i] != *slot);
        }
    }
    for (int i = 0; i < SLOTS; i++) {
        if (live[i])
            give(live[i]);
    }
}

static void the_check_sees_a_wrong_count(void)
{
    give(take(4 * MiB));
    heap.budget.cached += 512;
    EXPECT(pool_check(&heap.pool));
    heap.budget.cached -= 512;
}

int main(void)
{
    void (*const tests[])(void) = {
        sizes_are_exact_until_one_churns,
        sizes_round_to_eight_classes_per_doubling,
        every_size_is_cached,
        a_block_serves_down_to_an_eighth_of_its_size,
        large_blocks_never_serve_small_requests,
        only_a_lone_process_pads_much_and_only_sizes_that_churn,
        a_program_that_has_filled_the_device_gets_little_padding,
        beyond_the_allowance_a_block_stays_if_it_churns_alone_and_briefly,
        a_full_device_stops_rounding_and_caching,
        held_memory_follows_the_peak,
        a_large_idle_block_goes_before_a_small_older_one,
        only_old_blocks_expire,
        a_large_block_is_cleared_as_far_as_it_was_used,
        deferring_is_earned_and_keeps_misses_near_two_percent,
        at_most_40_mib_wait_to_be_cleared,
        deferring_leaves_room_under_the_limits,
        a_run_of_misses_stops_deferring,
        a_long_start_up_is_soon_made_up_for,
        a_small_block_leaves_only_when_it_is_clean_or_all_do,
        a_wait_vouches_only_for_clearing_that_began_before_it,
        only_whole_pages_count_as_free,
        random_use_keeps_the_invariants,
        the_check_sees_a_wrong_count,
    };
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        heap_init(&heap, 80 * GiB);
        tests[i]();
        heap_destroy(&heap);
    }
    return 0;
}
