/* GPUSHIM_FILL=poison, and the codes that GPUSHIM_CHECK=guard gives back. */
#include "behaviour.h"

#include <math.h>
#include <string.h>

#define POISONED .shimmed = true, .environment = "GPUSHIM_FILL=poison"

static void expect_nans(const void *bytes)
{
    double twice;
    float once;
    uint16_t half;
    memcpy(&twice, bytes, sizeof twice);
    memcpy(&once, bytes, sizeof once);
    memcpy(&half, bytes, sizeof half);
    EXPECT(isnan(twice) && isnan(once));
    EXPECT((half & 0x7fff) > 0x7c00); /* as a half */
    EXPECT((half & 0x7fff) > 0x7f80); /* as a bfloat16 */
}

static void expect_poison(CUdeviceptr block, size_t size)
{
    uint32_t first[2] = {word_at(block), word_at(block + 4)};
    uint32_t last[2] = {word_at(block + size - 8), word_at(block + size - 4)};
    expect_nans(first);
    expect_nans(last);
}

static void use_poisoned_blocks(void)
{
    static const size_t sizes[] = {SMALL - 96, SMALL, LARGE - 96, LARGE};
    allocate(SMALL);
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        CUdeviceptr block = allocate(sizes[i]);
        expect_poison(block, sizes[i]);
        OK(mix(stream_a, block, 0, sizes[i], 0, 1000));
        OK(cuMemFree(block));
    }
}

TEST(new_and_reused_blocks_are_poison, POISONED)
{
    use_poisoned_blocks();
    expect_report("cache_hits == 2");
}

TEST(poison_needs_no_pool, .shimmed = true, .environment = "GPUSHIM_FILL=poison GPUSHIM_POOL=off")
{
    use_poisoned_blocks();
}

TEST(poison_goes_with_guards, .shimmed = true,
     .environment = "GPUSHIM_FILL=poison GPUSHIM_CHECK=guard")
{
    use_poisoned_blocks();
    expect_report("not findings");
}

TEST(a_kernel_reads_poison_from_a_freed_block, POISONED)
{
    CUdeviceptr block = allocate(SMALL), seen = allocate(SMALL);
    OK(mix(stream_a, block, 0, SMALL, 0, 0));
    OK(cuMemFree(block));
    OK(mix(stream_b, seen, block, 4, 0, 0));
    OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(seen), (uint32_t)(3 * 0x7ffb7ffbU));
}

TEST(other_kinds_of_memory_are_poison, POISONED)
{
    CUdeviceptr block;
    OK(cuMemAllocPitch(&block, &(size_t){0}, 512, 8, 4));
    expect_poison(block, SMALL);
    OK(cuMemAllocAsync(&block, SMALL, stream_a));
    OK(cuStreamSynchronize(stream_a));
    expect_poison(block, SMALL);
    OK(cuMemAllocManaged(&block, SMALL, CU_MEM_ATTACH_GLOBAL));
    expect_nans((void *)(block + SMALL - 8));
    for (int round = 0; round < 2; round++) {
        char *pinned;
        OK(cuMemAllocHost((void **)&pinned, SMALL));
        expect_nans(pinned + SMALL - 8);
        memset(pinned, 0, SMALL);
        OK(cuMemFreeHost(pinned));
    }
}

TEST(with_guards_stray_copies_are_reported, .environment = "GPUSHIM_CHECK=guard")
{
    static char host[2048];
    CUdeviceptr block = allocate(1000), freed = allocate(LARGE);
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = block,
                          .srcPitch = 512,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = host,
                          .dstPitch = 512,
                          .WidthInBytes = 488,
                          .Height = 2};
    OK(cuMemFree(freed));
    OK(cuMemcpyHtoD(block, host, 1000));
    OK(cuMemcpy2D(&rows));
    rows.WidthInBytes++;
    EXPECT_EQUAL(cuMemcpy2D(&rows), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyHtoD(block, host, 1001), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyDtoH(host, block + 8, 2040), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemsetD32Async(block, 0, 251, stream_a), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyHtoD(freed, host, 8), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemcpyDtoDAsync(block, freed + 8, 8, stream_a), CUDA_ERROR_INVALID_VALUE);
    expect_report("len(findings) == 6 or old");
}

TEST(the_quarantine_gives_way, .simulated = true, .environment = "GPUSHIM_CHECK=guard")
{
    cycle(10 * MIB);
    allocate(1020 * MIB);
    expect_report("not findings");
}
