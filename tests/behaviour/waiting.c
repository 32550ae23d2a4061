/* A free waits as the driver's does, so the host sees a kernel's effects after it. */
#include "behaviour.h"

#include <pthread.h>
#include <time.h>

static void read_result_after_a_free(volatile uint32_t *result)
{
    CUdeviceptr block = allocate(SMALL);
    *result = 0;
    OK(mix(stream_a, (uintptr_t)result, 0, 4, 7, SLOW_US));
    OK(cuMemFree(block));
    EXPECT_EQUAL(*result, 7);
}

TEST(the_host_reads_pinned_memory_after_a_free)
{
    void *pinned;
    warm(SMALL);
    OK(cuMemAllocHost(&pinned, 4));
    read_result_after_a_free(pinned);
    expect_report("waited_frees > 0");
}

TEST(the_host_reads_managed_memory_after_a_free)
{
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    read_result_after_a_free((void *)managed);
    expect_report("waited_frees > 0");
}

TEST(the_host_reads_its_stack_after_a_free_where_kernels_reach_it, .simulated = true,
     .environment = "SIM_PAGEABLE=1")
{
    uint32_t result;
    read_result_after_a_free(&result);
    expect_report("waited_frees > 0");
}

static void set_flag(void *flag)
{
    atomic_store((atomic_bool *)flag, true);
}

TEST(a_host_function_has_run_after_a_free)
{
    static atomic_bool ran;
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, block, 0, 4, 7, SLOW_US));
    OK(cuLaunchHostFunc(stream_a, set_flag, &ran));
    OK(cuMemFree(block));
    EXPECT(ran);
    expect_report("waited_frees > 0");
}

TEST(a_pageable_copy_has_arrived_after_a_free)
{
    uint32_t result = 0;
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, block, 0, 4, 7, SLOW_US));
    OK(cuMemcpyDtoHAsync(&result, block, 4, stream_a));
    OK(cuMemFree(block));
    EXPECT_EQUAL(result, 7);
}

TEST(a_free_flushes_a_kernels_printf)
{
    CUdeviceptr block = allocate(SMALL);
    OK(say(stream_a));
    OK(cuMemFree(block));
    puts("host");
    expect_report("output == ['kernel', 'host'] and waited_frees == 1");
}

/* The library then waits in another way. */
TEST(a_free_waits_among_many_streams)
{
    CUstream last;
    for (int i = 0; i < 300; i++)
        last = new_stream();
    void *pinned;
    OK(cuMemAllocHost(&pinned, 4));
    for (int i = 0; i < 3; i++)
        read_result_after_a_free(pinned);
    CUdeviceptr block = allocate(SMALL), other = allocate(SMALL);
    OK(say(last));
    OK(cuMemFree(block));
    puts("host");
    OK(mix(last, 8, 0, 4, 1, SLOW_US));
    EXPECT_EQUAL(cuMemFree(other), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_report("output == ['kernel', 'host'] and waited_frees == 4");
}

TEST(a_host_clock_after_a_free_includes_the_kernel)
{
    struct timespec start, end;
    CUdeviceptr block = allocate(LARGE);
    clock_gettime(CLOCK_MONOTONIC, &start);
    set_flag_later(start_waiting_kernel());
    OK(cuMemFree(block));
    clock_gettime(CLOCK_MONOTONIC, &end);
    EXPECT((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec >= 100000000);
}

static void *free_block(void *block)
{
    OK(cuCtxSetCurrent(context));
    OK(cuMemFree((CUdeviceptr)block));
    return NULL;
}

static pthread_t start_freeing(CUdeviceptr block)
{
    pthread_t freer;
    EXPECT(pthread_create(&freer, NULL, free_block, (void *)block) == 0);
    sleep_ms(50);
    EVENTUALLY(!is_simulated() || sim.stalled);
    return freer;
}

TEST(other_threads_queries_do_not_wait_for_a_free)
{
    CUevent event = new_event();
    CUdeviceptr block = allocate(LARGE);
    atomic_uint *flag = start_waiting_kernel();
    pthread_t freer = start_freeing(block);
    OK(cuEventQuery(event));
    OK(cuStreamQuery(stream_b));
    OK(cuStreamSynchronize(stream_b));
    OK(cuMemGetInfo(&(size_t){0}, &(size_t){0}));
    *flag = 1;
    pthread_join(freer, NULL);
}

TEST(an_allocation_gets_the_memory_of_a_free_that_is_waiting, .alone = true,
     .environment = "GPUSHIM_CACHE_LIMIT=60%")
{
    size_t total;
    OK(cuDeviceTotalMem(&total, 0));
    CUdeviceptr block = allocate(total / 2);
    atomic_uint *flag = start_waiting_kernel();
    pthread_t freer = start_freeing(block);
    set_flag_later(flag);
    allocate(total / 3 * 2);
    pthread_join(freer, NULL);
}

TEST(running_out_of_memory_does_not_wait_for_a_free_on_another_device, .simulated = true)
{
    CUcontext other;
    warm(SMALL);
    CUdeviceptr block = allocate(SMALL);
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    atomic_uint *flag = start_waiting_kernel();
    pthread_t freer = start_freeing(block);
    OK(cuCtxSetCurrent(other));
    EXPECT_EQUAL(cuMemAllocPitch(&block, &(size_t){0}, MIB, 2000, 4), CUDA_ERROR_OUT_OF_MEMORY);
    *flag = 1;
    pthread_join(freer, NULL);
}

TEST(a_capture_begins_only_once_a_free_has_waited)
{
    CUgraph graph;
    CUdeviceptr block = allocate(LARGE);
    atomic_uint *flag = start_waiting_kernel();
    pthread_t freer = start_freeing(block);
    set_flag_later(flag);
    OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_RELAXED));
    EXPECT(*flag);
    pthread_join(freer, NULL);
    OK(cuStreamEndCapture(stream_b, &graph));
    OK(cuGraphDestroy(graph));
}

static void use_the_pool_of_an_old_driver(void)
{
    for (int life = 0; life < 2; life++) {
        warm(LARGE);
        CUdeviceptr block = allocate(LARGE);
        OK(mix(stream_a, block, 0, 4, 7, SLOW_US));
        OK(cuMemFree(block));
        OK(cuStreamQuery(stream_a));
        OK(cuDevicePrimaryCtxReset(0));
        EXPECT_EQUAL(cuMemAlloc(&block, LARGE), CUDA_ERROR_CONTEXT_IS_DESTROYED);
        kit_start();
    }
    expect_report("cache_hits >= 2 and waited_frees == 6 and not pool_reason");
}

TEST(a_driver_of_cuda_11_4_gets_the_pool, .simulated = true, .environment = "SIM_VERSION=11040")
{
    use_the_pool_of_an_old_driver();
}

TEST(without_the_barrier_fast_frees_wait, .simulated = true,
     .environment = FAST " SIM_VERSION=11040")
{
    use_the_pool_of_an_old_driver();
    expect_report("wait == 'wait' and 'CUDA 12.5' in wait_reason");
}

TEST(with_the_pool_off_the_driver_serves_all, .shimmed = true, .environment = "GPUSHIM_POOL=off")
{
    warm(LARGE);
    warm(LARGE);
    expect_report("(allocations, frees, cache_hits) == (4, 4, 0) and 'POOL is off' in text");
}

TEST(under_compute_sanitizer_an_empty_variable_is_unset, .simulated = true, .shimmed = true,
     .environment = "NV_SANITIZER_INJECTION_PORT_BASE=1 GPUSHIM_POOL=")
{
    warm(LARGE);
    expect_report("'compute-sanitizer' in pool_reason");
}
