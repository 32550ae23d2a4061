/* Bad calls get the driver's own codes, with a warm cache too. */
#include "behaviour.h"

TEST(bad_allocations_fail)
{
    CUdeviceptr block = 1;
    void *pinned = &block;
    warm(8);
    EXPECT_EQUAL(cuMemAlloc(&block, 0), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(block, 0);
    EXPECT_EQUAL(cuMemAlloc(NULL, 8), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemAlloc(&block, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQUAL(cuMemAlloc(&block, SIZE_MAX - 300), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQUAL(cuMemAlloc(&block, MIB * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemAllocHost(&pinned, 0));
    EXPECT(!pinned);
    OK(cuMemFree(0));
    OK(cuMemFreeHost(NULL));
    expect_report("allocations == 2 and frees == 2 and not bad_frees");
}

static void go_without_a_context(void)
{
    CUdeviceptr block = allocate(SMALL), other;
    CUcontext current;
    warm(SMALL);
    OK(cuCtxSetCurrent(NULL));
    EXPECT_EQUAL(cuMemAlloc(&other, SMALL), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuMemFree(block));
    OK(cuCtxGetCurrent(&current));
    EXPECT(!current);
    expect_report("frees == 3 and not leaks");
}

TEST(without_a_context_allocating_fails_and_freeing_works)
{
    go_without_a_context();
}

TEST(fast_mode_notices_a_switch_of_context, .environment = "GPUSHIM_WAIT=never")
{
    go_without_a_context();
}

TEST(a_second_free_fails_and_is_named, .variants = 2)
{
    size_t size = variant ? LARGE : SMALL;
    CUdeviceptr block;
    int allocated = LINE_OF(cuMemAlloc(&block, size));
    OK(cuMemFree(block));
    int freed = (EXPECT_EQUAL(cuMemFree(block), CUDA_ERROR_INVALID_VALUE), __LINE__);
    block = allocate(size);
    EXPECT(allocate(size) != block);
    expect_report("bad_frees == [('double_free', %d, %d)] and frees == 1", freed, allocated);
}

TEST(a_free_of_an_inner_address_fails_and_is_named)
{
    CUdeviceptr block;
    int allocated = LINE_OF(cuMemAlloc(&block, 1000));
    int freed = (EXPECT_EQUAL(cuMemFree(block + 256), CUDA_ERROR_INVALID_VALUE), __LINE__);
    OK(cuMemFree(block));
    expect_report("bad_frees == [('inner_address', %d, %d)] and not leaks", freed, allocated);
}

TEST(the_free_for_another_kind_fails)
{
    void *pinned;
    CUdeviceptr block = allocate(SMALL);
    OK(cuMemAllocHost(&pinned, SMALL));
    EXPECT_EQUAL(cuMemFreeHost((void *)block), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemFree((uintptr_t)pinned), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(block));
    OK(cuMemFreeHost(pinned));
    expect_report("len(bad_frees) == 2 and not leaks");
}
