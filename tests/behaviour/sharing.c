/* What fits on the bare driver fits, for this process and for others. */
#include "behaviour.h"

static bool stays_cached(size_t size)
{
    CUdeviceptr block = allocate(size);
    OK(cuMemFree(block));
    return driver_holds(block);
}

static void expect_never_cached(size_t size)
{
    for (int i = 0; i < 30; i++, sleep_ms(10))
        EXPECT(!stays_cached(size));
}

TEST(one_huge_free_goes_straight_back, .alone = true)
{
    for (int i = 0; i < 30; i++, sleep_ms(10))
        cycle(percent(2));
    EXPECT(!stays_cached(percent(55)));
}

TEST(a_large_buffer_in_a_loop_is_reused_and_reads_zero, .variants = 2, .shimmed = true,
     .alone = true)
{
    size_t size = percent(variant ? 55 : 5) / 4 * 4;
    cycle_until_cached(size);
    for (int i = 0; i < 8; i++) {
        CUdeviceptr block = allocate(size);
        EXPECT_EQUAL(word_at(block + size - 4), 0);
        OK(mix(stream_a, block + size - 4, 0, 4, 1, 0));
        OK(cuMemFree(block));
    }
    expect_report("cache_hits > 0");
}

TEST(processes_that_take_turns_fit, .variants = 2, .alone = true)
{
    neighbour_start(variant);
    for (int i = 0; i < 8; i++, sleep_ms(20)) {
        cycle(percent(55));
        OK(neighbour_cycle(percent(55)));
    }
}

TEST(a_process_that_starts_just_after_a_free_fits, .variants = 2, .alone = true)
{
    EVENTUALLY(stays_cached(percent(55)) || !is_shimmed());
    atomic_uint unused, *flag = variant ? start_waiting_kernel() : &unused;
    neighbour_start(false);
    /* The simulated one takes no time to start. */
    EVENTUALLY(!is_simulated() || !neighbour_cycle(percent(55)));
    OK(neighbour_cycle(percent(55)));
    *flag = 1;
}

TEST(a_large_block_goes_back_though_the_gpu_is_never_idle, .shimmed = true, .alone = true)
{
    CUdeviceptr block = cycle_until_cached(percent(5));
    atomic_uint *flag = start_waiting_kernel();
    for (int tries = 0; driver_holds(block); sleep_ms(10))
        EXPECT(++tries < 500); /* within the allowance it would stay for 10 s */
    *flag = 1;
}

TEST(a_process_that_nvml_does_not_list_counts, .simulated = true)
{
    sim.neighbours_use = 100 * MIB;
    sim.used[0] += 100 * MIB;
    expect_never_cached(percent(5));
}

TEST(an_integrated_gpu_keeps_to_the_allowance, .simulated = true, .environment = "SIM_INTEGRATED=1")
{
    expect_never_cached(percent(5));
    EXPECT_EQUAL(stays_cached(LARGE), is_shimmed());
}

TEST(so_does_one_that_cannot_release_without_waiting, .simulated = true,
     .environment = "SIM_POOLS=0")
{
    expect_never_cached(percent(5));
    EXPECT_EQUAL(stays_cached(LARGE), is_shimmed());
    allocate(1024 * MIB);
}

TEST(a_program_that_allocates_once_fits, .variants = 3, .alone = true)
{
    size_t spare = is_simulated() ? 24 * MIB : 128 * MIB;
    for (int i = 0; variant == 1 && i < 30; i++, sleep_ms(10))
        cycle(percent(2));
    for (size_t round = variant == 2 ? 3 : 0; round != SIZE_MAX; round--) {
        CUdeviceptr arrays[7];
        size_t size = (free_memory() - (spare << round)) / LENGTH(arrays);
        for (size_t i = 0; i < LENGTH(arrays); i++)
            arrays[i] = allocate(size);
        for (size_t i = 0; i < LENGTH(arrays); i++)
            OK(cuMemFree(arrays[i]));
    }
}

TEST(blocks_that_share_pages_take_no_more, .alone = true)
{
    size_t before = free_memory();
    for (int i = 0; i < 100; i++) {
        allocate(512 * KIB);
        allocate(1400 * KIB);
    }
    EXPECT(before - free_memory() <= 204 * MIB);
}

TEST(a_page_that_a_small_block_keeps_counts_whole, .simulated = true)
{
    static CUdeviceptr blocks[4096];
    neighbour_start(false);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(64 * KIB);
    for (size_t first = 0; first < 32; first++) {
        for (size_t i = first; i < LENGTH(blocks); i += 32)
            OK(cuMemFree(blocks[i]));
    }
    for (int tries = 0; sim.used[0] > percent(2); sleep_ms(10))
        EXPECT(++tries < 500); /* within the allowance they would stay for 10 s */
}

/* With one hardware queue, any work of the library's would stand behind the second kernel. */
TEST(an_allocation_gets_the_caches_memory_beside_a_waiting_kernel, .variants = 3, .alone = true,
     .environment = "GPUSHIM_CACHE_LIMIT=60% CUDA_DEVICE_MAX_CONNECTIONS=1")
{
    CUgraph graph;
    CUevent event = new_event();
    cycle(percent(45));
    atomic_uint *flag = start_waiting_kernel();
    OK(await(stream_a, (uintptr_t)flag));
    if (variant == 1)
        OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_RELAXED));
    if (variant == 2) {
        OK(cuEventRecord(event, stream_a));
        OK(cuCtxWaitEvent(context, event)); /* that holds back every stream, so it has to wait */
        set_flag_later(flag);
    }
    allocate(percent(60));
    *flag = 1;
    if (variant == 1) {
        OK(cuStreamEndCapture(stream_b, &graph));
        OK(cuGraphDestroy(graph));
    }
    expect_report("cache_flushes == 1");
}

TEST(behind_a_barrier_it_gets_it_after_the_work_that_uses_it, .shimmed = true, .alone = true,
     .environment = FAST " GPUSHIM_CACHE_LIMIT=60%")
{
    CUdeviceptr block = allocate(percent(45));
    OK(mix(stream_a, block, 0, 4, 7, 10 * SLOW_US));
    OK(cuMemFree(block));
    block = allocate(percent(60));
    OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(block), 0);
    expect_report("cache_flushes == 1");
}
