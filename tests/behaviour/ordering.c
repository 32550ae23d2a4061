/* A free puts all earlier work before all later work. */
#include "behaviour.h"

#include <pthread.h>

static void launch_as_graph(CUdeviceptr block, size_t size)
{
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(mix(stream_a, block, 0, size, 1, SLOW_US));
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream_a));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void overwrite_a_freed_block(size_t size, unsigned writer)
{
    CUdeviceptr source = allocate(size);
    warm(size);
    CUdeviceptr block = allocate(size);
    OK(mix(stream_a, source, 0, size, 1, SLOW_US));
    if (writer == 0)
        OK(mix(stream_a, block, 0, size, 1, 0));
    else if (writer == 1)
        OK(cuMemcpyDtoDAsync(block, source, size, stream_a));
    else if (writer == 2)
        OK(cuMemsetD32Async(block, 1, size / 4, stream_a));
    else
        launch_as_graph(block, size);
    OK(cuMemFree(block));

    cycle(size);
    block = allocate(size);
    OK(mix(stream_b, block, 0, size, 2, 0));
    OK(cuStreamSynchronize(stream_b));
    OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(block), 2);
    EXPECT_EQUAL(word_at(block + size - 4), 2);
}

TEST(reuse_follows_pending_work, .variants = 4)
{
    overwrite_a_freed_block(SMALL, variant);
    overwrite_a_freed_block(LARGE, variant);
    expect_report("cache_hits >= 4");
}

struct reading {
    CUstream stream;
    CUdeviceptr out, in;
};

static void read_on_stream(void *data)
{
    const struct reading *reading = data;
    OK(mix(reading->stream, reading->out, reading->in, 4, 0, 0));
}

static void read_after_an_unrelated_free(unsigned reader)
{
    CUdeviceptr in = allocate(SMALL), out = allocate(SMALL), unrelated = allocate(SMALL);
    OK(cuMemsetD32Async(in, 0, 1, stream_a));
    OK(cuCtxSynchronize());
    OK(mix(stream_a, in, 0, 4, 7, SLOW_US));
    OK(cuMemFree(unrelated));
    if (reader == 0)
        read_on_stream(&(struct reading){stream_b, out, in});
    else if (reader == 1)
        read_on_stream(&(struct reading){new_stream(), out, in});
    else if (reader == 2)
        on_another_thread(read_on_stream, &(struct reading){CU_STREAM_PER_THREAD, out, in});
    else
        read_on_stream(&(struct reading){NULL, out, in});
    /* No sync here: the barrier alone has to do. */
    if (reader < 2) {
        CUevent done = new_event();
        OK(cuEventRecord(done, stream_b));
        OK(cuStreamWaitEvent(NULL, done, 0));
    }
    if (reader == 1)
        OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(out), 21);
}

TEST(later_work_on_any_stream_follows_a_free)
{
    for (unsigned reader = 0; reader < 4; reader++)
        read_after_an_unrelated_free(reader);
    expect_report("waited_frees == 4");
}

TEST(fast_mode_keeps_the_order_on_the_device, .shimmed = true, .environment = FAST)
{
    for (unsigned i = 0; i < 4; i++) {
        read_after_an_unrelated_free(i);
        overwrite_a_freed_block(LARGE, i);
    }
    expect_report("waited_frees == 0 and wait == 'barrier'");
}

static void *churn_on_the_per_thread_stream(void *data)
{
    uint32_t pattern = *(uint32_t *)data;
    OK(cuCtxSetCurrent(context));
    for (int i = 0; i < 100; i++) {
        CUdeviceptr block = allocate(SMALL);
        OK(mix(CU_STREAM_PER_THREAD, block, 0, SMALL, pattern, 0));
        EXPECT_EQUAL(word_at(block + SMALL - 4), pattern);
        OK(mix(CU_STREAM_PER_THREAD, block, 0, SMALL, ~pattern, 100));
        OK(cuMemFree(block));
    }
    return NULL;
}

TEST(per_thread_streams_never_share_a_busy_block)
{
    pthread_t other;
    uint32_t patterns[] = {1, 2};
    EXPECT(pthread_create(&other, NULL, churn_on_the_per_thread_stream, &patterns[0]) == 0);
    churn_on_the_per_thread_stream(&patterns[1]);
    pthread_join(other, NULL);
    expect_report("allocations == 200 and launches == 400 and cache_hits > 150");
}

TEST(a_fast_free_does_not_block_the_host, .simulated = true, .shimmed = true, .environment = FAST)
{
    CUdeviceptr previous = allocate(LARGE);
    for (int i = 0; i < 10; i++) {
        CUdeviceptr next = allocate(LARGE);
        OK(mix(stream_a, next, previous, 4, 1, 0));
        OK(cuMemFree(previous));
        previous = next;
    }
    EXPECT_EQUAL(sim.host_waits, 0);
    expect_report("barrier_frees == 10 and wait == 'barrier'");
}

TEST(queries_after_a_free_find_the_work_done)
{
    CUevent start = new_event(), end = new_event();
    for (int query = 0; query < 3; query++) {
        float milliseconds;
        CUdeviceptr block = allocate(SMALL);
        OK(cuEventRecord(start, stream_a));
        OK(mix(stream_a, block, 0, SMALL, 1, SLOW_US));
        OK(cuEventRecord(end, stream_a));
        OK(cuMemFree(block));
        OK(query == 0   ? cuStreamQuery(stream_a)
           : query == 1 ? cuEventQuery(end)
                        : cuEventElapsedTime(&milliseconds, start, end));
    }
    expect_report("waited_frees == 3");
}

TEST(nothing_waits_for_a_kernel_launched_after_the_free)
{
    CUdeviceptr flag = allocate(SMALL);
    OK(mix(stream_a, flag, 0, 4, 0, 0));
    warm(LARGE);
    OK(await(stream_a, flag));

    OK(cuStreamQuery(stream_b));
    allocate(LARGE);
    allocate(20 * MIB);
    EXPECT_EQUAL(cuStreamQuery(stream_a), CUDA_ERROR_NOT_READY);
    OK(mix(stream_b, flag, 0, 4, 1, 0));
    OK(cuCtxSynchronize());
    expect_report("cache_hits == 1");
}

TEST(exit_finishes_what_a_fast_free_would_have, .environment = FAST)
{
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, block, 0, SMALL, 1, 10 * SLOW_US));
    OK(say(stream_a));
    OK(cuMemFree(block));
    expect_report("output == ['kernel']");
}

struct kernel_ends {
    atomic_uint first, second;
};

static void *launch_during_the_free(void *data)
{
    struct kernel_ends *ends = data;
    OK(cuCtxSetCurrent(context));
    while (!sim.stalled)
        sleep_ms(1);
    /* The driver's own free holds the launch back until the first kernel has ended. */
    if (!is_shimmed())
        ends->first = 1;
    OK(await(stream_b, (uintptr_t)&ends->second));
    ends->first = 1;
    return NULL;
}

void free_during_a_launch(CUdeviceptr block)
{
    struct kernel_ends *ends;
    pthread_t launcher;
    OK(cuMemAllocHost((void **)&ends, sizeof *ends));
    OK(await(stream_a, (uintptr_t)&ends->first));
    EXPECT(!sim.stalled);
    EXPECT(pthread_create(&launcher, NULL, launch_during_the_free, ends) == 0);
    OK(cuMemFree(block));
    EXPECT(ends->first);
    ends->second = 1;
    pthread_join(launcher, NULL);
    OK(cuCtxSynchronize());
}

/* The second free is over the limit, and has to evict. */
static void evict_during_a_launch(void)
{
    CUdeviceptr block = allocate(LARGE);
    cycle(LARGE);
    free_during_a_launch(block);
}

TEST(an_eviction_does_not_wait_for_work_launched_during_the_free, .simulated = true,
     .environment = "GPUSHIM_CACHE_LIMIT=6M")
{
    evict_during_a_launch();
}

TEST(nor_does_one_that_takes_a_real_free, .simulated = true,
     .environment = "GPUSHIM_CACHE_LIMIT=6M SIM_POOLS=0")
{
    evict_during_a_launch();
}
