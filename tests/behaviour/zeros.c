/* New memory reads zero where the driver's does. */
#include "zeros.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect_zeros(size_t size)
{
    expect_zeros_in(allocate(size), size);
}

TEST(a_large_block_reads_zero)
{
    allocate(SMALL);
    OK(cuMemFree(allocate_dirty(LARGE)));
    OK(cuMemFree(allocate_dirty(MIB + 8)));
    expect_zeros(LARGE + MIB / 2);
    expect_report("cache_hits == 2");
}

TEST(small_blocks_read_zero_once_none_was_live)
{
    CUdeviceptr first = allocate_dirty(SMALL), second = allocate_dirty(64 * KIB);
    OK(cuMemFree(first));
    OK(cuMemFree(second));
    expect_zeros(SMALL);
    expect_zeros(64 * KIB);
    expect_report("cache_hits == 2");
}

TEST(a_small_block_reads_zero_after_the_driver_took_the_last, .variants = 2)
{
    CUdeviceptr first = allocate_dirty(SMALL), last = allocate_dirty(SMALL);
    OK(cuMemFree(first));
    if (variant) {
        OK(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, last));
        OK(cuMemFree(last));
    } else {
        OK(cuMemFreeAsync(last, stream_a));
        OK(cuCtxSynchronize());
    }
    expect_zeros(SMALL);
}

static void allocate_in_a_stained_page(void)
{
    size_t size = variant & 1 ? 3 * MIB / 2 : 16 * KIB;
    bool pitched = variant & 2, in_capture = variant & 4;
    CUdeviceptr busy = allocate(LARGE);
    stain_a_page();
    if (!in_capture) {
        end_capture();
        OK(mix(stream_a, busy, 0, 4, 1, SLOW_US));
    }
    CUdeviceptr block = pitched ? allocate_pitched(size) : allocate(size);
    if (in_capture)
        end_capture();
    expect_zeros_in(block, size);
}

TEST(a_lone_block_reads_zero_though_its_page_cannot_be_given_back, .variants = 8)
{
    allocate_in_a_stained_page();
}

TEST(a_lone_block_reads_zero_under_guard, .variants = 8, .shimmed = true,
     .environment = "GPUSHIM_CHECK=guard")
{
    allocate_in_a_stained_page();
}

static atomic_bool evicting, allocated;

static void hold_the_eviction(void)
{
    bool is_first = !atomic_exchange(&evicting, true);
    while (is_first && !allocated)
        sleep_ms(1);
}

static void await_the_eviction(void)
{
    while (!evicting)
        sleep_ms(1);
}

static void let_the_eviction_end(void)
{
    allocated = true;
    sleep_ms(50);
}

/* The first block keeps the page mapped, though the library has not yet seen it when the last of
 * the others goes. */
TEST(small_blocks_read_zero_while_their_page_is_being_given_back, .simulated = true,
     .shimmed = true)
{
    stain_a_page();
    sim.before_free = hold_the_eviction;
    end_capture();
    await_the_eviction();
    sim.after_alloc = let_the_eviction_end;
    CUdeviceptr first = allocate(8 * KIB);
    expect_zeros_in(first, 8 * KIB);
    warm(LARGE); /* the free after a failed eviction goes to the driver */
    OK(cuMemFree(first));
    expect_zeros(16 * KIB);
}

static void *free_over_the_limit(void *block)
{
    OK(cuCtxSetCurrent(context));
    OK(cuMemFree((CUdeviceptr)block));
    return NULL;
}

TEST(a_small_block_reads_zero_where_another_thread_has_just_evicted_one, .simulated = true,
     .shimmed = true, .environment = "GPUSHIM_CACHE_LIMIT=18K")
{
    pthread_t other;
    CUdeviceptr last = allocate(SMALL), excess = allocate(SMALL);
    OK(cuMemFree(allocate_dirty(16 * KIB)));
    sim.after_free = hold_the_eviction;
    EXPECT(pthread_create(&other, NULL, free_over_the_limit, (void *)excess) == 0);
    await_the_eviction();
    OK(cuMemFree(last));
    CUdeviceptr block = allocate(16 * KIB);
    allocated = true;
    expect_zeros_in(block, 16 * KIB);
    pthread_join(other, NULL);
}

static void allocate_without_gpu_work(void)
{
    allocate(SMALL);
    OK(cuCtxSynchronize()); /* it counts if there is anything to run */
    EXPECT_EQUAL(sim.host_waits, 0);
}

/* The block that the other thread is freeing is not live, and yet not the cache's. */
TEST(nothing_is_cleared_with_the_pool_off, .simulated = true, .shimmed = true,
     .environment = "GPUSHIM_POOL=off")
{
    pthread_t other;
    EXPECT(atexit(allocate_without_gpu_work) == 0);
    sim.before_free = hold_the_eviction;
    EXPECT(pthread_create(&other, NULL, free_over_the_limit, (void *)allocate(SMALL)) == 0);
    pthread_detach(other);
    await_the_eviction();
}

TEST(a_refused_pitched_request_leaves_a_capture_whole, .simulated = true)
{
    CUdeviceptr block;
    stain_a_page();
    EXPECT_EQUAL(cuMemAllocPitch(&block, &(size_t){0}, 100, 1, 3), CUDA_ERROR_INVALID_VALUE);
    end_capture();
}

/* It can land in a page that a cached small block keeps mapped. */
TEST(a_pitched_block_reads_zero_when_it_is_alone)
{
    warm(SMALL);
    for (int round = 0; round < 2; round++) {
        CUdeviceptr block = allocate_pitched(3 * MIB / 2);
        EXPECT_EQUAL(word_at(block + MIB), 0);
        OK(mix(stream_a, block + MIB, 0, 4, 1, 0));
        OK(cuMemFree(block));
    }
}

/* The driver still has the freed blocks when the one that will be cached joins their page. */
TEST(a_lone_block_reads_zero_after_an_asynchronous_free, .variants = 2)
{
    size_t size = variant ? 3 * MIB / 2 : 16 * KIB;
    CUdeviceptr first = allocate(SMALL), dirty = variant ? allocate_pitched(size) : allocate(size);
    OK(mix(stream_a, dirty, 0, size, 0xabababab, 1000));
    OK(cuMemFreeAsync(first, stream_a));
    OK(cuMemFreeAsync(dirty, stream_a));
    warm(SMALL);
    OK(cuCtxSynchronize());
    expect_zeros(16 * KIB);
}

/* Nothing has been cached yet when the first reusable block is fetched, with old bytes in its
 * padding. */
TEST(what_was_padding_reads_zero_after_an_asynchronous_free)
{
    CUdeviceptr last = allocate(SMALL);
    OK(cuMemFreeAsync(allocate_dirty(MIB), stream_a));
    OK(cuCtxSynchronize());
    OK(cuMemFreeAsync(last, stream_a));
    warm(65 * KIB);
    OK(cuCtxSynchronize());
    expect_zeros(72 * KIB);
}

static void allocate_twice(void)
{
    for (int round = 0; round < 2; round++) {
        CUdeviceptr block = variant ? allocate_pitched(16 * KIB) : allocate(16 * KIB);
        expect_zeros_in(block, 16 * KIB);
        OK(mix(stream_a, block, 0, 16 * KIB, 0xabababab, 0));
        OK(cuMemFree(block));
    }
}

/* Registered before the library's own handler, so it runs afterwards. */
TEST(a_lone_block_reads_zero_in_an_exit_handler, .variants = 2)
{
    EXPECT(atexit(allocate_twice) == 0);
    warm(SMALL);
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
    for (int round = 0; round < 3; round++)
        expect_pinned_zeros(LARGE, 0);
    expect_report("cache_hits == 2 and waited_frees == 3");
}

TEST(pinned_memory_is_reused_only_with_the_same_flags)
{
    void *pinned;
    unsigned flags;
    OK(cuMemHostAlloc(&pinned, LARGE, CU_MEMHOSTALLOC_WRITECOMBINED));
    OK(cuMemFreeHost(pinned));
    OK(cuMemHostAlloc(&pinned, LARGE, 0));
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
    for (int round = 0; round < 2; round++) {
        OK(cuMemFreeHost(pinned));
        OK(cuMemAllocHost(&pinned, LARGE));
    }
    expect_report("cache_hits == 1");
}
