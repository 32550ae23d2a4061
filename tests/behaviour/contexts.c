/* Blocks belong to a context, and end with it. */
#include "behaviour.h"

static CUcontext new_context(CUdevice device)
{
    CUcontext created;
    OK(cuCtxCreate(&created, NULL, 0, device));
    return created;
}

static void use_a_new_block(void)
{
    CUdeviceptr block = allocate(LARGE);
    OK(cuMemsetD32Async(block, 9, LARGE / 4, NULL));
    EXPECT_EQUAL(word_at(block + LARGE - 4), 9);
    OK(cuMemFree(block));
}

TEST(the_cache_ends_with_its_context, .variants = 3)
{
    CUdeviceptr leaked;
    CUcontext created = variant == 2 ? new_context(0) : NULL;
    int line = LINE_OF(cuMemAlloc(&leaked, 1000));
    use_a_new_block();
    OK(variant == 0   ? cuDevicePrimaryCtxReset(0)
       : variant == 1 ? cuDevicePrimaryCtxRelease(0)
                      : cuCtxDestroy(created));
    if (variant == 0)
        EXPECT_EQUAL(cuMemAlloc(&(CUdeviceptr){0}, LARGE), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    if (created)
        new_context(0);
    else
        kit_start();
    EXPECT_EQUAL(cuMemFree(leaked), CUDA_ERROR_INVALID_VALUE);
    use_a_new_block();
    use_a_new_block();
    expect_report("cache_hits == 1 and leaks == {%d: 1000} and reclaimed == 1", line);
    expect_report("len(bad_frees) == 1 and (always or wait == '%s')", created ? "wait" : "barrier");
}

TEST(a_release_that_is_not_the_last_drops_nothing)
{
    CUdeviceptr block = allocate(SMALL);
    use_a_new_block();
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxRelease(0));
    use_a_new_block();
    OK(cuMemFree(block));
    expect_report("cache_hits == 1 and not leaks");
}

TEST(a_free_waits_in_the_owners_context_and_returns_the_block_there)
{
    CUcontext other = new_context(0), current;
    OK(cuCtxSetCurrent(context));
    CUdeviceptr block = allocate(LARGE);
    OK(mix(stream_a, block, 0, 4, 1, SLOW_US));
    OK(cuCtxSetCurrent(other));
    OK(cuMemFree(block));
    OK(cuCtxGetCurrent(&current));
    EXPECT(current == other);
    OK(cuPointerGetAttribute(&current, CU_POINTER_ATTRIBUTE_CONTEXT, allocate(LARGE)));
    EXPECT(current == other);

    OK(cuCtxSetCurrent(context));
    OK(cuStreamQuery(stream_a));
    allocate(LARGE);
    expect_report("cache_hits == 1 and waited_frees == 1");
}

TEST(a_free_does_not_wait_for_the_callers_context, .simulated = true)
{
    new_context(0);
    CUdeviceptr foreign = allocate(LARGE);
    OK(cuCtxSetCurrent(context));
    CUdeviceptr flag = allocate(SMALL);
    OK(await(stream_a, flag));
    OK(cuMemFree(foreign));
    OK(mix(stream_b, flag, 0, 4, 1, 0));
    OK(cuCtxSynchronize());
}

TEST(a_free_waits_for_a_copy_of_the_block_in_another_context)
{
    CUdeviceptr source = allocate(LARGE);
    OK(mix(stream_a, source, 0, 4, 7, 0));
    OK(cuCtxSynchronize());
    new_context(0);
    kernels = load_kernels();
    CUdeviceptr copy = allocate(LARGE);
    OK(mix(NULL, copy, 0, 4, 1, SLOW_US));
    OK(cuMemcpyDtoDAsync(copy, source, LARGE, NULL));
    OK(cuMemFree(source));
    EXPECT_EQUAL(word_at(copy), 7);

    /* Once that context is idle, the cache takes blocks again. */
    OK(cuCtxSetCurrent(context));
    warm(LARGE);
    warm(LARGE);
    expect_report("cache_hits >= 1");
}

TEST(devices_have_their_own_pools_and_rows, .simulated = true)
{
    CUcontext second;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    for (int i = 0; i < 4; i++) {
        int ordinal;
        OK(cuCtxSetCurrent(i % 2 ? second : context));
        CUdeviceptr block = allocate(LARGE);
        OK(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, block));
        EXPECT_EQUAL(ordinal, i % 2);
        OK(cuMemFree(block));
    }
    OK(cuDevicePrimaryCtxReset(1));
    OK(cuCtxSetCurrent(context));
    warm(LARGE);
    expect_report("cache_hits == 3 and kinds == {('device', 0): 3, ('device', 1): 2}");
}

TEST(a_fault_on_one_device_does_not_strand_the_others_cache, .simulated = true)
{
    warm(600 * MIB);
    new_context(1);
    OK(mix(NULL, 8, 0, 4, 1, 0));
    EXPECT_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cuCtxSetCurrent(context));
    allocate(700 * MIB);
}
