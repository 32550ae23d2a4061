/* New memory reads zero where the driver's does, and every block from the cache does. */
#include "behaviour.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_zeros_and_dirty(CUdeviceptr block, size_t size)
{
    EXPECT_EQUAL(word_at(block), 0);
    EXPECT_EQUAL(word_at(block + size / 8 * 4), 0);
    EXPECT_EQUAL(word_at(block + size - 4), 0);
    OK(mix(stream_a, block, 0, size, 0xabababab, 100));
}

static void use_fresh_blocks(size_t size, int count)
{
    for (int i = 0; i < count; i++) {
        size_t used = size - i % 3 * 8;
        CUdeviceptr block = allocate(used);
        expect_zeros_and_dirty(block, used);
        OK(cuMemFree(block));
    }
}

TEST(a_lone_block_reads_zero_at_every_size)
{
    for (size_t size = 32; size < 8 * MIB; size *= 3)
        use_fresh_blocks(size, 5);
    expect_report("cache_hits >= 20");
}

/* They fill their page, so the driver maps a new one for each histogram. */
TEST(a_small_block_reads_zero_beside_live_ones)
{
    allocate(MIB);
    allocate(MIB);
    use_fresh_blocks(KIB, 8);
    expect_report("cache_hits >= 4");
}

TEST(a_block_from_the_cache_reads_zero_where_the_drivers_would_not, .shimmed = true)
{
    allocate(SMALL);
    use_fresh_blocks(SMALL, 8);
}

TEST(behind_a_barrier_it_does_too, .shimmed = true, .environment = "GPUSHIM_WAIT=never")
{
    allocate(SMALL);
    use_fresh_blocks(SMALL, 8);
    use_fresh_blocks(LARGE, 8);
    expect_report("barrier_frees == 16 and cache_hits == 14");
}

/* It lands in a page that a cached block keeps mapped, and so may the next. */
TEST(a_lone_pitched_block_reads_zero, .variants = 2)
{
    size_t size = variant ? 3 * MIB / 2 : 16 * KIB;
    warm(SMALL);
    for (int round = 0; round < 6; round++) {
        CUdeviceptr block;
        OK(cuMemAllocPitch(&block, &(size_t){0}, size / 16, 16, 4));
        expect_zeros_and_dirty(block, size);
        OK(cuMemFree(block));
    }
}

TEST(an_evicted_block_leaves_no_bytes_in_its_page, .environment = "GPUSHIM_CACHE_LIMIT=100K")
{
    for (size_t size = 8 * KIB; size < 64 * KIB; size += 4 * KIB)
        use_fresh_blocks(size, 1);
    use_fresh_blocks(MIB, 1);
}

/* Its clearing would have to wait for room among the running kernels. */
TEST(an_allocation_never_waits_for_a_block_to_be_cleared, .variants = 2)
{
    enum {
        BLOCKS = 1024,
        THREADS = 1024,
    };
    static const uint32_t go = 1;
    size_t size = variant ? LARGE : SMALL;
    CUdeviceptr flag = allocate(LARGE), blocks[4];
    use_fresh_blocks(size, 4);
    OK(cuLaunchKernel(kernels.await, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream_a, (void *[]){&flag},
                      NULL));
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(size);
    OK(cuMemcpyHtoDAsync(flag, &go, sizeof go, stream_b));
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < LENGTH(blocks); i++)
        expect_zeros_and_dirty(blocks[i], size);
}

TEST(a_program_that_does_not_churn_gets_no_clearing, .simulated = true)
{
    CUdeviceptr small = allocate(SMALL), large = allocate(LARGE);
    OK(cuMemFree(small));
    OK(cuMemFree(large));
    OK(cuCtxSynchronize()); /* it counts if there is anything to run */
    EXPECT_EQUAL(sim.host_waits, 0);
}

static void end_capture(void)
{
    CUgraph graph;
    OK(cuStreamEndCapture(stream_b, &graph));
    OK(cuGraphDestroy(graph));
}

static void expect_pinned_zeros(size_t size, unsigned flags)
{
    unsigned char *pinned;
    OK(cuMemHostAlloc((void **)&pinned, size, flags));
    EXPECT(!pinned[0] && !memcmp(pinned, pinned + 1, size - 1));
    memset(pinned, 0xab, size);
    OK(cuMemFreeHost(pinned));
}

TEST(a_lone_pinned_block_reads_zero_in_a_capture, .variants = 4)
{
    expect_pinned_zeros(SMALL, 0);
    OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (int round = 0; round < 2; round++)
        expect_pinned_zeros(variant & 1 ? 3 * MIB / 2 : 16 * KIB,
                            variant & 2 ? CU_MEMHOSTALLOC_PORTABLE : 0);
    end_capture();
}

TEST(a_lone_pinned_block_reads_zero_with_a_second_context)
{
    CUcontext second;
    expect_pinned_zeros(SMALL, 0);
    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(cuCtxSetCurrent(context));
    for (int round = 0; round < 2; round++)
        expect_pinned_zeros(16 * KIB, 0);
}

/* The second block is fetched with old bytes in its padding, which the third request reaches. */
TEST(a_pinned_block_reads_zero_in_what_was_padding)
{
    expect_pinned_zeros(SMALL, 0);
    OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_RELAXED));
    expect_pinned_zeros(MIB, 0);
    end_capture();
    expect_pinned_zeros(65 * KIB, CU_MEMHOSTALLOC_PORTABLE);
    expect_pinned_zeros(72 * KIB, CU_MEMHOSTALLOC_PORTABLE);
}

TEST(pinned_memory_is_reused_and_reads_zero)
{
    for (int round = 0; round < 6; round++)
        expect_pinned_zeros(LARGE, 0);
    expect_report("cache_hits >= 3 and waited_frees == 6");
}

TEST(pinned_memory_is_reused_only_with_the_same_flags)
{
    void *pinned;
    unsigned flags;
    for (int round = 0; round < 3; round++)
        expect_pinned_zeros(SMALL, CU_MEMHOSTALLOC_WRITECOMBINED);
    OK(cuMemHostAlloc(&pinned, SMALL, 0));
    OK(cuMemHostGetFlags(&flags, pinned));
    EXPECT(!(flags & CU_MEMHOSTALLOC_WRITECOMBINED));
}

/* A child may share its pages, and must not see them cleared. */
TEST(pinned_memory_that_was_live_at_a_fork_is_not_reused)
{
    void *pinned;
    OK(cuMemAllocHost(&pinned, LARGE));
    pid_t child = fork();
    if (!child)
        _exit(0);
    EXPECT(waitpid(child, NULL, 0) == child);
    OK(cuMemFreeHost(pinned));
    EXPECT(!driver_holds((uintptr_t)pinned));
    expect_pinned_zeros(LARGE, 0);
    expect_report("waited_frees == 1");
}

TEST(what_a_kernel_wrote_just_past_the_end_is_cleared_too, .shimmed = true)
{
    for (int i = 0; i < 20; i++) {
        CUdeviceptr block = allocate(1000);
        OK(mix(stream_a, block, 0, 1024, 7, 0));
        OK(cuMemFree(block));
    }
    OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(allocate(1024) + 1020), 0);
}

TEST(a_block_that_goes_round_the_cache_leaves_no_bytes_in_its_pages, .variants = 2)
{
    CUdeviceptr other = allocate(SMALL), block;
    if (variant)
        OK(cuMemAllocPitch(&block, &(size_t){0}, KIB, 64, 4));
    else
        block = allocate(64 * KIB);
    OK(mix(stream_a, block, 0, 64 * KIB, 7, 0));
    OK(variant ? cuMemFree(block) : cuMemFreeAsync(block, stream_a));
    OK(cuCtxSynchronize());
    OK(cuMemFree(other));
    EXPECT_EQUAL(word_at(allocate(64 * KIB) + 32 * KIB), 0);
}

TEST(a_refused_free_clears_nothing, .simulated = true, .environment = "SIM_POOLS=0")
{
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, block, 0, 4, 7, 0));
    EXPECT_EQUAL(cuMemFreeAsync(block, stream_a), CUDA_ERROR_NOT_SUPPORTED);
    OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(block), 7);
}
