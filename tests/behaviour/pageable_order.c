/* What a large copy of pageable memory waits for, and what waits for it. */
#include "behaviour.h"

#include <pthread.h>
#include <string.h>

#define SIZE (4 * MIB)

static CUstream blocking_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    return stream;
}

static void write_one(void *word)
{
    *(uint32_t *)word = 1;
}

TEST(a_blocking_upload_reads_its_source_after_earlier_work, .environment = STAGING)
{
    char *host = pageable(SIZE, 0);
    CUdeviceptr block = allocate(SIZE);
    CUstream stream = blocking_stream();
    OK(mix(stream, block, 0, 4, 7, SLOW_US));
    OK(cuLaunchHostFunc(stream, write_one, host));
    OK(cuMemcpyHtoD(block, host, SIZE));
    EXPECT_EQUAL(word_at(block), 1);
    expect_report("staged_uploads == 1");
}

TEST(an_asynchronous_copy_has_ended_with_its_host_memory_at_return, .environment = STAGING)
{
    uint32_t *host = (uint32_t *)pageable(SIZE, 0), last = SIZE / 4 - 1;
    CUdeviceptr block = allocate(SIZE);
    host[last] = 2;
    OK(mix(stream_a, block + SIZE - 4, 0, 4, 7, SLOW_US));
    OK(cuMemcpyHtoDAsync(block, host, SIZE, stream_a));
    host[last] = 3;
    OK(mix(stream_a, block + SIZE - 4, block + SIZE - 4, 4, 1, SLOW_US));
    OK(cuMemcpyDtoHAsync(host, block, SIZE, stream_a));
    EXPECT_EQUAL(host[last], 7);
    expect_report("staged_uploads == staged_downloads == 1");
}

TEST(a_smaller_asynchronous_upload_waits_for_nothing, .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE);
    atomic_uint *flag = start_waiting_kernel();
    OK(cuMemcpyHtoDAsync(block, pageable(2 * MIB, 1), 2 * MIB, stream_a));
    *flag = 1;
    OK(cuCtxSynchronize());
}

/* In the second, more work waits behind that kernel, and all streams share one hardware queue. */
static void copy_beside_a_kernel(bool more)
{
    char *from = pageable(SIZE, 1), *to = pageable(SIZE, 0);
    CUdeviceptr block = allocate(SIZE), other = allocate(SMALL);
    OK(mix(stream_a, other, 0, 4, 1, 0));
    atomic_uint *flag = start_waiting_kernel();
    if (more)
        OK(mix(stream_a, other, 0, 4, 1, 0));
    OK(cuMemcpyHtoDAsync(block, from, SIZE, stream_b));
    OK(cuMemcpyDtoHAsync(to, block, SIZE, stream_b));
    OK(cuMemcpyHtoD(block, from, SIZE));
    EXPECT(!memcmp(from, to, SIZE));
    *flag = 1;
    OK(cuCtxSynchronize());
    expect_report("staged_uploads == 2 and staged_downloads == 1");
}

TEST(a_copy_runs_beside_a_kernel_that_waits_for_the_host, .environment = STAGING)
{
    copy_beside_a_kernel(false);
}

TEST(a_copy_runs_beside_a_full_hardware_queue,
     .environment = STAGING " CUDA_DEVICE_MAX_CONNECTIONS=1")
{
    copy_beside_a_kernel(true);
}

static struct {
    CUdeviceptr block;
    CUstream stream;
    CUevent event;
    CUgraphExec graph;
    atomic_uint *flag, *first_flag;
    atomic_bool stop;
} other;

static pthread_t start(void *(*run)(void *))
{
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, run, NULL));
    return thread;
}

/* For a second thread: returns once the first one's copy is waiting behind a kernel. */
static void await_the_copy(void)
{
    OK(cuCtxSetCurrent(context));
    sleep_ms(is_simulated() ? 0 : 200);
    EVENTUALLY(!is_simulated() || sim.stalled);
}

static void *rewrite_until_stopped(void *unused)
{
    OK(cuCtxSetCurrent(context));
    for (uint32_t value = 1; !other.stop; value++) {
        OK(value % 2 && !is_simulated()
               ? mix(other.stream, other.block, 0, 40 * MIB, value, 0)
               : cuMemsetD32Async(other.block, value, 10 * MIB, other.stream));
        sleep_ms(is_simulated() ? 3 : 1);
    }
    return unused;
}

/* The same stream, and the legacy one with a blocking one either way round. */
TEST(no_work_of_another_thread_splits_a_copy, .variants = 3, .environment = STAGING)
{
    uint32_t *host = (uint32_t *)pageable(40 * MIB, 0);
    CUstream own = variant == 0 ? stream_a : variant == 1 ? NULL : blocking_stream();
    other.stream = variant == 0 ? stream_a : variant == 1 ? blocking_stream() : NULL;
    other.block = allocate(40 * MIB);
    pthread_t thread = start(rewrite_until_stopped);
    for (int i = 0; i < (is_simulated() ? 2 : 30); i++) {
        OK(cuMemcpyDtoHAsync(host, other.block, 40 * MIB, own));
        EXPECT_EQUAL(host[0], host[10 * MIB - 1]);
    }
    other.stop = true;
    pthread_join(thread, NULL);
    if (!is_simulated()) /* there, a busy machine could leave so few copies all to the driver */
        expect_report("staged_downloads > 0");
}

static void *set_flag_by_a_kernel(void *unused)
{
    await_the_copy();
    OK(cuEventRecord(other.event, stream_b));
    OK(mix(stream_b, (uintptr_t)other.flag, 0, 4, 1, 0));
    return unused;
}

TEST(a_waiting_copy_lets_other_streams_go_on, .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE);
    OK(mix(stream_b, block, 0, 4, 1, 0));
    other.event = new_event();
    other.flag = start_waiting_kernel();
    pthread_t thread = start(set_flag_by_a_kernel);
    OK(cuMemcpyDtoHAsync(pageable(SIZE, 0), block, SIZE, stream_a));
    pthread_join(thread, NULL);
    expect_report("staged_downloads == 1");
}

static void *capture_until_stopped(void *unused)
{
    OK(cuCtxSetCurrent(context));
    for (CUgraph graph; !other.stop; sleep_ms(3)) {
        OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(mix(stream_b, other.block, 0, 4, 1, 0));
        sleep_ms(1);
        OK(cuStreamEndCapture(stream_b, &graph));
        OK(cuGraphDestroy(graph));
    }
    return unused;
}

TEST(copies_leave_another_threads_captures_intact, .environment = STAGING)
{
    char *host = pageable(SIZE, 1);
    other.block = allocate(SIZE);
    OK(cuMemcpyHtoD(other.block, host, SIZE));
    pthread_t thread = start(capture_until_stopped);
    for (int i = 0; i < 20; i++, sleep_ms(1))
        OK(cuMemcpyHtoDAsync(other.block, host, SIZE, stream_a));
    other.stop = true;
    pthread_join(thread, NULL);
    expect_report("staged_uploads > 0");
}

TEST(a_captured_copy_goes_into_the_graph, .environment = STAGING)
{
    uint32_t *host = (uint32_t *)pageable(SIZE, 0);
    CUdeviceptr block = allocate(SIZE);
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyHtoDAsync(block, host, SIZE, stream_a));
    OK(cuStreamEndCapture(stream_a, &graph));
    *host = 5;
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream_a));
    OK(cuStreamSynchronize(stream_a));
    EXPECT_EQUAL(word_at(block), 5);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    expect_report("staged_uploads == 0");
}

static void *copy_own_bytes(void *unused)
{
    static atomic_uint seed;
    OK(cuCtxSetCurrent(context));
    unsigned own = ++seed;
    char *from = pageable(SIZE, own), *to = pageable(SIZE, 0);
    CUdeviceptr block = allocate(SIZE);
    CUstream stream = own == 1 ? new_stream() : own == 2 ? CU_STREAM_PER_THREAD : NULL;
    for (char i = 0; i < 5; i++) {
        from[0] = from[SIZE - 1] = i;
        OK(cuMemcpyHtoDAsync(block, from, SIZE, stream));
        OK(cuMemcpyDtoHAsync(to, block, SIZE, stream));
        EXPECT(!memcmp(from, to, SIZE));
    }
    return unused;
}

TEST(threads_copy_at_once, .environment = STAGING)
{
    pthread_t threads[4];
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = start(copy_own_bytes);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    if (!is_simulated())
        expect_report("staged_uploads + staged_downloads > 0");
}

TEST(a_blocking_copy_flushes_a_kernels_printf, .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE);
    OK(say(NULL));
    OK(cuMemcpyDtoH(pageable(SIZE, 0), block, SIZE));
    puts("host");
    expect_report("output == ['kernel', 'host']");
}

TEST(a_copy_leaves_the_async_pool_its_memory, .variants = 2, .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE), ordered;
    CUmemoryPool pool;
    uint64_t reserved;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemAllocAsync(&ordered, SIZE, NULL));
    OK(cuMemFreeAsync(ordered, NULL));
    char *host = pageable(SIZE, 0);
    /* On the simulated driver, only a sync can wait for an asynchronous copy's turn. */
    OK(variant && !is_simulated() ? cuMemcpyHtoDAsync(block, host, SIZE, NULL)
                                  : cuMemcpyDtoH(host, block, SIZE));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    EXPECT(reserved >= SIZE);
}

static void *capture_during_the_copy(void *unused)
{
    CUgraph graph;
    await_the_copy();
    set_flag_later(other.flag);
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_RELAXED));
    EVENTUALLY(other.stop);
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphDestroy(graph));
    return unused;
}

TEST(a_capture_that_begins_during_a_copy_gets_none_of_it, .environment = STAGING)
{
    char *from = pageable(SIZE, 1), *to = pageable(SIZE, 0);
    CUdeviceptr block = allocate(SIZE);
    OK(cuMemcpyHtoD(block, from, SIZE));
    other.flag = start_waiting_kernel();
    pthread_t thread = start(capture_during_the_copy);
    OK(cuMemcpyDtoHAsync(to, block, SIZE, stream_a));
    other.stop = true;
    pthread_join(thread, NULL);
    EXPECT(!memcmp(from, to, SIZE));
    expect_report("staged_downloads == 1");
}

static void *launch_and_set_flag(void *unused)
{
    await_the_copy();
    OK(mix(CU_STREAM_PER_THREAD, other.block, 0, 4, 1, 0));
    *other.flag = 1;
    return unused;
}

TEST(a_waiting_copy_lets_another_threads_default_stream_go_on, .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE);
    other.block = allocate(SMALL);
    OK(mix(stream_b, other.block, 0, 4, 1, 0));
    other.flag = start_waiting_kernel();
    OK(await(CU_STREAM_PER_THREAD, (uintptr_t)other.flag));
    pthread_t thread = start(launch_and_set_flag);
    OK(cuMemcpyDtoHAsync(pageable(SIZE, 0), block, SIZE, CU_STREAM_PER_THREAD));
    pthread_join(thread, NULL);
    expect_report("staged_downloads == 1");
}

static void *submit_during_the_copy(void *unused)
{
    static uint32_t ran;
    await_the_copy();
    if (variant < 12)
        set_flag_later(other.flag);
    switch (variant / 3) {
    case 0:
        OK(cuEventRecord(other.event, other.stream));
        break;
    case 1:
        OK(cuMemsetD8Async(other.block, 0, 4, other.stream));
        break;
    case 2:
        OK(cuGraphLaunch(other.graph, other.stream));
        break;
    case 3:
        OK(cuLaunchHostFunc(other.stream, write_one, &ran));
        break;
    default:
        OK(cuStreamWaitEvent(other.stream, other.event, 0));
        OK(cuMemFreeAsync(other.block, other.stream));
        *other.flag = 1;
    }
    EXPECT(*other.flag);
    return unused;
}

/* Waits for events and frees go through; in the last variants nothing else ends the kernel. */
TEST(a_waiting_copy_stalls_its_stream_and_the_legacy_one, .variants = 15, .environment = STAGING)
{
    if (is_simulated() && !is_shimmed())
        return;
    CUdeviceptr block = allocate(SIZE);
    CUstream own = variant % 3 ? stream_a : NULL;
    other.stream = variant % 3 == 2 ? NULL : stream_a;
    other.event = new_event();
    OK(cuEventRecord(other.event, stream_b));
    CUgraph graph;
    OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(mix(stream_b, block, 0, 4, 1, 0));
    OK(cuStreamEndCapture(stream_b, &graph));
    OK(cuGraphInstantiate(&other.graph, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuMemAllocAsync(&other.block, SMALL, other.stream));
    OK(cuMemAllocHost((void **)&other.flag, sizeof *other.flag));
    *other.flag = 0;
    OK(await(own, (uintptr_t)other.flag));
    pthread_t thread = start(submit_during_the_copy);
    OK(cuMemcpyDtoHAsync(pageable(SIZE, 0), block, SIZE, own));
    pthread_join(thread, NULL);
}

static void *free_and_set_flag(void *unused)
{
    OK(cuCtxSetCurrent(context));
    OK(cuMemFreeAsync(other.block, stream_a));
    *other.flag = 1;
    return unused;
}

static void *free_during_the_copy(void *unused)
{
    await_the_copy();
    return free_and_set_flag(unused);
}

/* Otherwise the library clears such a block first, with a memset that the copy would stall. */
TEST(a_waiting_copy_lets_a_small_block_be_freed, .variants = 2, .environment = STAGING)
{
    size_t size = variant ? SIZE : 5 * MIB / 2; /* the driver keeps the smaller */
    CUdeviceptr block = allocate(size);
    other.block = allocate(SMALL);
    other.flag = start_waiting_kernel();
    pthread_t thread = start(free_during_the_copy);
    OK(cuMemcpyDtoHAsync(pageable(SIZE, 0), block, size, stream_a));
    pthread_join(thread, NULL);
}

static void linger(void)
{
    other.stop = true;
    sleep_ms(20);
}

TEST(a_copy_does_not_get_ahead_of_that_memset, .simulated = true, .shimmed = true,
     .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE);
    char *host = pageable(SIZE, 0);
    other.block = allocate(SMALL);
    other.flag = start_waiting_kernel();
    sim.before_memset = linger;
    pthread_t thread = start(free_and_set_flag);
    EVENTUALLY(other.stop);
    OK(cuMemcpyDtoHAsync(host, block, 5 * MIB / 2, stream_a));
    pthread_join(thread, NULL);
}

TEST(the_ring_is_pinned_once_in_each_life_of_a_context, .shimmed = true, .simulated = true,
     .environment = STAGING)
{
    for (long life = 1; life <= 2; life++) {
        for (int i = 0; i < 2; i++)
            OK(cuMemcpyHtoD(allocate(SIZE), pageable(SIZE, 1), SIZE));
        EXPECT_EQUAL(sim.registrations, life);
        OK(cuDevicePrimaryCtxReset(0));
        kit_start();
    }
}

TEST(a_copy_into_the_next_allocation_is_refused, .simulated = true, .environment = STAGING)
{
    CUdeviceptr a, b;
    OK(cuMemAllocAsync(&a, SIZE, NULL));
    OK(cuMemAllocAsync(&b, SIZE, NULL));
    EXPECT(a + SIZE == b || b + SIZE == a);
    EXPECT_EQUAL(cuMemcpyHtoD(a < b ? a : b, pageable(2 * SIZE, 1), 2 * SIZE),
                 CUDA_ERROR_INVALID_VALUE);
}

static void *download_behind_a_kernel(void *unused)
{
    await_the_copy();
    set_flag_later(other.first_flag);
    OK(await(stream_b, (uintptr_t)other.flag));
    OK(cuMemcpyDtoHAsync(pageable(SIZE, 0), other.block, SIZE, stream_b));
    return unused;
}

TEST(a_copy_ends_though_a_later_one_waits, .variants = 2, .environment = STAGING)
{
    CUdeviceptr block = allocate(SIZE);
    other.block = allocate(SIZE);
    OK(cuMemHostAlloc((void **)&other.flag, sizeof *other.flag, CU_MEMHOSTALLOC_PORTABLE));
    *other.flag = 0;
    other.first_flag = start_waiting_kernel();
    pthread_t thread = start(download_behind_a_kernel);
    char *host = pageable(SIZE, 0);
    OK(variant ? cuMemcpyHtoDAsync(block, host, SIZE, stream_a)
               : cuMemcpyDtoHAsync(host, block, SIZE, stream_a));
    *other.flag = 1;
    pthread_join(thread, NULL);
    expect_report("staged_uploads == %u and staged_downloads >= %u", variant, !variant);
}

static void *alloc_async_twice(void *unused)
{
    CUdeviceptr block;
    OK(cuCtxSetCurrent(context));
    OK(cuMemAllocAsync(&block, 64 * MIB, stream_b));
    OK(cuMemFreeAsync(block, stream_b));
    sleep_ms(50);
    OK(cuMemAllocAsync(&block, 4096, NULL));
    return unused;
}

TEST(waiting_for_a_copy_is_no_refill, .simulated = true)
{
    CUdeviceptr block = allocate(SIZE);
    atomic_uint *flag;
    OK(cuMemAllocHost((void **)&flag, sizeof *flag));
    *flag = 0;
    pthread_t thread = start(alloc_async_twice);
    sleep_ms(20);
    OK(await(NULL, (uintptr_t)flag));
    set_flag_later(flag);
    OK(cuMemcpyDtoH(pageable(SIZE, 0), block, SIZE));
    pthread_join(thread, NULL);
    expect_report("all(c['cause'] != 'refills' for c in costs)");
}
