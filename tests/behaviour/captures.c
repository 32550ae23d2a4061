/* Allocations and frees beside a stream capture: the same codes, and the same fate for it. */
#include "behaviour.h"

struct attempt {
    bool frees;
    CUdeviceptr block;
    CUresult result;
};

static void try_it(void *data)
{
    struct attempt *attempt = data;
    attempt->result =
        attempt->frees ? cuMemFree(attempt->block) : cuMemAlloc(&attempt->block, SMALL);
}

static void replay(CUgraph graph, CUdeviceptr target, uint32_t value)
{
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream_a));
    OK(cuStreamSynchronize(stream_a));
    EXPECT_EQUAL(word_at(target), value);
    OK(cuGraphExecDestroy(executable));
}

static void capture_beside(CUstreamCaptureMode mode, bool frees, bool elsewhere, bool replays)
{
    static uint32_t value;
    CUgraph graph = NULL;
    CUdeviceptr target = allocate(SMALL);
    struct attempt attempt = {.frees = frees, .block = frees ? allocate(SMALL) : 0};
    OK(mix(stream_b, target, 0, 4, 0, 1000));
    if (value)
        warm(SMALL);
    OK(cuStreamSynchronize(stream_b));

    OK(cuStreamBeginCapture(stream_a, mode));
    OK(mix(stream_a, target, 0, 4, ++value, 0));
    if (elsewhere)
        on_another_thread(try_it, &attempt);
    else
        try_it(&attempt);
    bool allowed = mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                   (mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && elsewhere);
    EXPECT_EQUAL(attempt.result, allowed ? 0 : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_EQUAL(cuStreamEndCapture(stream_a, &graph),
                 allowed ? 0 : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    if (allowed && replays)
        replay(graph, target, value);
    if (allowed)
        OK(cuGraphDestroy(graph));
    if (allowed != frees)
        OK(cuMemFree(attempt.block));
    OK(cuMemFree(target));
}

TEST(calls_beside_a_capture_get_the_drivers_codes, .variants = 2)
{
    for (int i = 0; i < 12; i++)
        capture_beside((CUstreamCaptureMode)(i / 4), i & 1, i & 2, variant);
    expect_report("not leaks and cache_hits > 0 and launches == %d", variant ? 18 : 12);
}

TEST(a_capture_survives_the_idle_thread)
{
    CUgraph graph;
    warm(LARGE);
    CUdeviceptr target = allocate(SMALL), block = allocate(LARGE);
    OK(mix(stream_b, block, 0, 4, 1, SLOW_US));
    OK(cuMemFree(block));
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(mix(stream_a, target, 0, 4, 5, 0));
    sleep_ms(600);
    OK(cuStreamEndCapture(stream_a, &graph));
    replay(graph, target, 5);
    OK(cuGraphDestroy(graph));
    allocate(LARGE);
    expect_report("cache_hits == 2");
}

TEST(the_pool_serves_again_once_a_capturing_stream_is_destroyed)
{
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuStreamDestroy(stream_a));
    warm(SMALL);
    cycle(SMALL);
    expect_report("cache_hits == 1");
}

TEST(a_capture_survives_an_eviction, .shimmed = true, .alone = true)
{
    CUgraph graph;
    CUdeviceptr block = cycle_until_cached(percent(5));
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EVENTUALLY(!driver_holds(block));
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphDestroy(graph));
}
