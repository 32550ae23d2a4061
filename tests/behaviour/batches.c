/* In a long run the library loads a kernel, and clears many freed blocks with one launch. */
#include "behaviour.h"

#include <string.h>

/* On the simulated device the allowance has no room for a batch. */
#define ROOMY .environment = "GPUSHIM_CACHE_LIMIT=512M"

enum {
    LOADING_FREE = 33, /* the first clears nothing */
};

/* A try at loading the kernel is lost if the library's own thread has the gate. */
static void start_batches(void)
{
    int rounds = 0;
    while (reach_steady_state(LARGE) <= 8 && is_shimmed() && HAS_CLEAR_KERNEL) {
        EXPECT(++rounds < 50);
        sleep_ms(50);
    }
}

static void expect_every_word(CUdeviceptr block, size_t size, uint32_t word)
{
    uint32_t *words = malloc(size);
    EXPECT(words);
    OK(cuMemcpyDtoH(words, block, size));
    EXPECT_EQUAL(*words, word);
    EXPECT(!memcmp(words, words + 1, size - sizeof word));
    free(words);
}

static CUdeviceptr allocate_zeros_and_dirty(size_t size, uint32_t word)
{
    CUdeviceptr block = allocate(size);
    expect_every_word(block, size, 0);
    OK(cuMemsetD32Async(block, word, size / sizeof word, stream_a));
    return block;
}

static void churn_large(unsigned count)
{
    static const size_t sizes[] = {2 * MIB, 2 * MIB + 4, 2 * MIB + 28, LARGE};
    for (unsigned i = 0; i < count; i++)
        OK(cuMemFree(allocate_zeros_and_dirty(sizes[i % LENGTH(sizes)], i + 1)));
}

TEST(large_blocks_that_waited_to_be_cleared_read_zero, ROOMY)
{
    CUdeviceptr bystander = allocate_zeros_and_dirty(2 * MIB, 7);
    start_batches();
    churn_large(24);
    cycle(65 * MIB); /* more than may wait, so it takes the others with it */
    churn_large(4);
    expect_every_word(bystander, 2 * MIB, 7);
}

TEST(more_small_blocks_than_one_launch_takes_read_zero, ROOMY)
{
    CUdeviceptr blocks[2 * 128 + 1];
    start_batches();
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < LENGTH(blocks); i++)
            blocks[i] = allocate_zeros_and_dirty(4 + 1004 * i, 1);
        for (size_t i = 0; i < LENGTH(blocks); i++)
            OK(cuMemFree(blocks[i]));
    }
}

TEST(a_batch_is_cleared_after_the_work_that_uses_its_blocks, ROOMY)
{
    start_batches();
    CUdeviceptr sum = allocate(LARGE);
    start_batches();
    for (int i = 0; i < 40; i++) {
        CUdeviceptr block = allocate(LARGE);
        CUstream stream = i % 2 ? stream_a : stream_b;
        OK(mix(stream, block, block, 4, 1, 500));
        OK(mix(stream, sum + 4 * (size_t)i, block, 4, 0, 0));
        OK(cuMemFree(block));
    }
    expect_every_word(sum, 40 * 4, 3);
}

TEST(the_kernel_is_loaded_again_after_a_reset, ROOMY)
{
    start_batches();
    OK(cuDevicePrimaryCtxReset(0));
    kit_start();
    OK(cuMemFree(allocate_zeros_and_dirty(LARGE, 1)));
    start_batches();
    churn_large(20);
}

TEST(the_kernel_is_not_among_the_programs, .shimmed = true, ROOMY)
{
    start_batches();
    expect_report("launches == 0 and kernels == {}");
}

TEST(blocks_that_wait_to_be_cleared_give_way, .simulated = true, ROOMY)
{
    start_batches();
    allocate(1024 * MIB);
}

TEST(without_the_kernel_no_block_waits, .simulated = true, .shimmed = true, ROOMY)
{
    sim.hidden_need = 2048 * MIB;
    EXPECT(reach_steady_state(LARGE) <= 3);
    sim.hidden_need = 0;
    churn_large(2);
}

TEST(poison_does_not_wait, .shimmed = true, .environment = "GPUSHIM_FILL=poison")
{
    for (int i = 0; i < LOADING_FREE + 20; i++)
        cycle(MIB + 4);
    expect_report("cache_hits == allocations - 1");
}

TEST(nsight_compute_sees_no_kernel_of_ours, .shimmed = true,
     .environment = "NV_COMPUTE_PROFILER_PERFWORKS_DIR=. GPUSHIM_CACHE_LIMIT=512M")
{
    EXPECT(reach_steady_state(LARGE) <= 3);
}

static void start_kernel(void *flag)
{
    *(atomic_uint **)flag = start_waiting_kernel();
}

TEST(a_free_that_loads_or_evicts_waits_for_no_other_context, .variants = 2, .simulated = true,
     .shimmed = true, .environment = "GPUSHIM_CACHE_LIMIT=8M")
{
    atomic_uint *flag;
    CUcontext second;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxSetCurrent(second));
    for (int i = 1; i < LOADING_FREE - (int)variant; i++)
        cycle(LARGE);
    CUdeviceptr block = allocate(variant ? 6 * MIB : LARGE);
    on_another_thread(start_kernel, &flag);
    OK(cuMemFree(block));
    *flag = 1;
}

TEST(loading_the_kernel_does_not_wait_for_work_launched_during_the_free, .simulated = true,
     .shimmed = true, ROOMY)
{
    for (int i = 1; i < LOADING_FREE; i++)
        cycle(LARGE);
    free_during_a_launch(allocate(LARGE));
    start_batches();
}
