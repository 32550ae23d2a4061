/* Pitched memory is pooled. For memory that is not, the report says what would help. */
#include "behaviour.h"

TEST(pitched_memory_has_the_drivers_pitch_and_reads_zero)
{
    for (int turn = 0; turn < 3; turn++) {
        for (size_t width = 7680; width > 4; width = width * 2 / 3) {
            CUdeviceptr block;
            size_t pitch, size, rows = 3 * MIB / width;
            OK(cuMemAllocPitch(&block, &pitch, width, rows = rows < 5000 ? rows : 5000,
                               4U << turn));
            EXPECT_EQUAL(pitch, (width + 511) / 512 * 512);
            OK(cuMemGetAddressRange(NULL, &size, block));
            EXPECT(size == pitch * rows && block % 512 == 0 && !word_at(block + size - 4));
            EXPECT_EQUAL(cuMemsetD8Async(block + 1, 1, size, NULL), CUDA_ERROR_INVALID_VALUE);
            OK(cuMemsetD8Async(block, 1, size, NULL));
            OK(cuMemFree(block));
        }
    }
    expect_report("cache_hits > 10");
}

TEST(a_bad_pitched_request_is_refused_with_a_warm_cache)
{
    CUdeviceptr block;
    size_t pitch;
    for (int i = 0; i < 4; i++) {
        OK(cuMemAllocPitch(&block, &pitch, 100, 100, 4));
        OK(cuMemFree(block));
    }
    EXPECT_EQUAL(cuMemAllocPitch(&block, &pitch, 100, 100, 2), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemAllocPitch(&block, &pitch, 100, 0, 4), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemAllocPitch(&block, &pitch, 0, 100, 4), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemAllocPitch(&block, &pitch, MIB, MIB, 4), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(!block && pitch == MIB);
}

TEST(another_devices_pitch_is_learnt, .simulated = true, .environment = "SIM_PITCH=256")
{
    static const size_t widths[] = {1024, 1024, 1000, 700, 700, 100, 1, 257, 1024};
    for (size_t i = 0; i < LENGTH(widths); i++) {
        CUdeviceptr block;
        size_t pitch;
        OK(cuMemAllocPitch(&block, &pitch, widths[i], 10, 4));
        EXPECT_EQUAL(pitch, (widths[i] + 255) / 256 * 256);
    }
}

/* Returns the pool's release threshold afterwards. */
static uint64_t churn_async(int steps)
{
    CUmemoryPool pool;
    uint64_t threshold;
    for (int i = 0; i < steps; i++) {
        CUdeviceptr block;
        OK(cuMemAllocAsync(&block, 64 * MIB, stream_a));
        OK(cuMemFreeAsync(block, stream_a));
        OK(cuStreamSynchronize(stream_a));
    }
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    return threshold;
}

TEST(a_release_threshold_of_0_stays_and_is_named, .alone = true)
{
    EXPECT_EQUAL(churn_async(is_simulated() ? 100 : 3000), 0);
    expect_report("'cudaMemPoolAttrReleaseThreshold' in text");
}

TEST(the_threshold_is_raised_on_request_once_it_costs_time, .shimmed = true,
     .environment = "GPUSHIM_KEEP_ASYNC=on")
{
    EXPECT_EQUAL(churn_async(1), 0);
    EXPECT(churn_async(100) == UINT64_MAX);
    expect_report("'cudaMemPoolAttrReleaseThreshold' not in text");
}

TEST(time_in_managed_memory_is_counted_apart, .shimmed = true)
{
    for (int i = 0; i < 30; i++) {
        CUdeviceptr block;
        OK(cuMemAllocManaged(&block, MIB, CU_MEM_ATTACH_GLOBAL));
        OK(cuMemFree(block));
    }
    expect_report("[(c['cause'], c['calls']) for c in costs] == [('managed', 60)]");
}

TEST(a_wait_for_clearing_is_counted_apart, .shimmed = true, .alone = true,
     .environment = "GPUSHIM_CACHE_LIMIT=50%")
{
    for (int i = 0; i < 50; i++)
        cycle(percent(5));
    expect_report("any(c['cause'] == 'clearing' for c in costs)");
}
