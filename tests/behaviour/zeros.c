/* New memory reads zero where the driver's does. */
#include "behaviour.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static CUdeviceptr allocate_dirty(size_t size)
{
    CUdeviceptr block = allocate(size);
    OK(mix(stream_a, block, 0, size, 0xabababab, 1000));
    return block;
}

static void expect_zeros_in(CUdeviceptr block, size_t size)
{
    EXPECT_EQUAL(word_at(block), 0);
    EXPECT_EQUAL(word_at(block + size / 2), 0);
    EXPECT_EQUAL(word_at(block + size - 4), 0);
}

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

/* Leaves old bytes in a page that a cached block keeps mapped, and a capture open, in which the
 * cache gives nothing back. */
static void stain_a_page(void)
{
    CUdeviceptr cached = allocate(SMALL), dirty = allocate_dirty(16 * KIB);
    OK(cuMemFree(cached));
    OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemFree(dirty));
}

static void end_capture(void)
{
    CUgraph graph;
    OK(cuStreamEndCapture(stream_b, &graph));
    OK(cuGraphDestroy(graph));
}

static CUdeviceptr allocate_pitched(size_t size)
{
    CUdeviceptr block;
    OK(cuMemAllocPitch(&block, &(size_t){0}, size / 16, 16, 4));
    return block;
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
    evicting = true;
    while (!allocated)
        sleep_ms(1);
}

TEST(a_small_block_reads_zero_while_its_page_is_being_given_back, .simulated = true,
     .shimmed = true)
{
    stain_a_page();
    sim.before_free = hold_the_eviction;
    end_capture();
    while (!evicting)
        sleep_ms(1);
    CUdeviceptr block = allocate(16 * KIB);
    allocated = true;
    expect_zeros_in(block, 16 * KIB);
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

TEST(pinned_memory_is_reused_and_reads_zero)
{
    for (int round = 0; round < 3; round++) {
        unsigned char *pinned;
        OK(cuMemAllocHost((void **)&pinned, LARGE));
        EXPECT(!pinned[0] && !memcmp(pinned, pinned + 1, LARGE - 1));
        memset(pinned, 0xab, LARGE);
        OK(cuMemFreeHost(pinned));
    }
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
