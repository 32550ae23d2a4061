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
    warm(LARGE);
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
    expect_report("cache_hits == 2 and leaks == {%d: 1000} and reclaimed == 1", line);
    expect_report("len(bad_frees) == 1");
}

TEST(a_release_that_is_not_the_last_drops_nothing)
{
    CUdeviceptr block = allocate(SMALL);
    use_a_new_block();
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxRelease(0));
    cycle(LARGE);
    OK(cuMemFree(block));
    expect_report("cache_hits == 2 and not leaks");
}

TEST(a_free_waits_in_the_owners_context_and_returns_the_block_there)
{
    CUcontext other = new_context(0), current;
    OK(cuCtxSetCurrent(context));
    warm(LARGE);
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
    expect_report("cache_hits == 2 and waited_frees == 3");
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

    /* That was one block's affair. */
    OK(cuCtxSetCurrent(context));
    warm(LARGE);
    cycle(LARGE);
    expect_report("cache_hits >= 1");
}

TEST(devices_have_their_own_pools_and_rows, .simulated = true)
{
    CUcontext second;
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    for (int i = 0; i < 8; i++) {
        int ordinal;
        OK(cuCtxSetCurrent(i % 2 ? second : context));
        CUdeviceptr block = allocate(LARGE);
        OK(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, block));
        EXPECT_EQUAL(ordinal, i % 2);
        OK(cuMemFree(block));
    }
    OK(cuDevicePrimaryCtxReset(1));
    OK(cuCtxSetCurrent(context));
    cycle(LARGE);
    expect_report("cache_hits >= 3 and kinds == {('device', 0): 5, ('device', 1): 4}");
}

TEST(a_fault_on_one_device_does_not_strand_the_others_cache, .simulated = true,
     .environment = "GPUSHIM_CACHE_LIMIT=1G")
{
    cycle(600 * MIB);
    new_context(1);
    OK(mix(NULL, 8, 0, 4, 1, 0));
    EXPECT_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cuCtxSetCurrent(context));
    allocate(700 * MIB);
}

static void use_memory_from_a_peer(void)
{
    CUcontext peer;
    OK(cuDevicePrimaryCtxRetain(&peer, 1));
    OK(cuCtxSetCurrent(peer));
    OK(cuCtxEnablePeerAccess(context, 0));
    CUstream stream = new_stream();
    OK(cuCtxSetCurrent(context));
    warm(LARGE);
    CUdeviceptr block = allocate(LARGE);

    OK(cuCtxSetCurrent(peer));
    OK(mix(stream, block, 0, 4, 1, 50 * SLOW_US));
    OK(cuCtxSetCurrent(context));
    OK(cuMemFree(block));
    OK(cuStreamQuery(stream));
    cycle(LARGE);
    expect_report("not pool_reason and (old or (cache_hits, waited_frees) == (2, 3))");
}

TEST(with_peer_access_a_block_is_cached_if_the_peers_are_idle, .simulated = true)
{
    use_memory_from_a_peer();
}

TEST(with_peer_access_fast_frees_wait, .simulated = true, .shimmed = true,
     .environment = "GPUSHIM_WAIT=never")
{
    use_memory_from_a_peer();
    expect_report("'peer access' in wait_reason");
}

TEST(pinned_memory_is_pooled_beside_an_idle_context, .shimmed = true)
{
    new_context(0);
    for (int round = 0; round < 6; round++) {
        void *pinned;
        OK(cuMemAllocHost(&pinned, LARGE));
        OK(cuMemFreeHost(pinned));
    }
    expect_report("cache_hits >= 3");
}

static CUgreenCtx new_green_context(void)
{
    CUgreenCtx green;
    CUdevResourceDesc description = NULL;
    CUdevResource all, part;
    if (!is_simulated()) {
        OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
        OK(cuDevSmResourceSplitByCount(&part, &(unsigned){1}, &all, NULL, 0, 16));
        OK(cuDevResourceGenerateDesc(&description, &part, 1));
    }
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    return green;
}

/* Whichever of the two is current, a free waits for both. */
TEST(a_green_context_shares_its_primary_ones_pool, .variants = 2)
{
    CUcontext converted;
    CUgreenCtx green = new_green_context();
    OK(cuCtxFromGreenCtx(&converted, green));
    warm(LARGE);
    OK(cuCtxSetCurrent(converted));
    CUstream streams[] = {stream_a, new_stream()};
    CUdeviceptr block = allocate(LARGE), kept = allocate(SMALL);

    OK(cuCtxSetCurrent(variant ? converted : context));
    OK(mix(streams[variant], block, 0, 4, 1, SLOW_US));
    OK(cuCtxSetCurrent(variant ? context : converted));
    OK(cuMemFree(block));
    OK(cuStreamQuery(streams[variant]));

    OK(cuCtxSetCurrent(context));
    OK(cuStreamDestroy(streams[1]));
    OK(cuGreenCtxDestroy(green));
    OK(cuMemFree(kept));
    cycle(LARGE);
    expect_report("(cache_hits, waited_frees) == (2, 5) and not leaks and not pool_reason");
}

TEST(meeting_a_green_context_leaves_a_capture_whole)
{
    CUcontext converted;
    CUstream blocking;
    CUgraph graph;
    OK(cuCtxFromGreenCtx(&converted, new_green_context()));
    OK(cuStreamCreate(&blocking, 0));
    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuCtxSetCurrent(converted));
    cycle(SMALL);
    OK(cuCtxSetCurrent(context));
    OK(cuStreamEndCapture(blocking, &graph));
    OK(cuGraphDestroy(graph));
}
