/* Once the host can see a kernel's effects without a CUDA call, it sees them after a free. */
#include "behaviour.h"

#include <dlfcn.h>
#include <string.h>

static void expect_reason(const char *words)
{
    expect_report("wait == 'wait' and (always or '%s' in wait_reason)", words);
}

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
    expect_reason("cuMemAllocHost");
}

TEST(the_host_reads_managed_memory_after_a_free)
{
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    read_result_after_a_free((void *)managed);
    expect_reason("cuMemAllocManaged");
}

TEST(the_host_reads_its_stack_after_a_free_where_kernels_reach_it, .simulated = true,
     .environment = "SIM_PAGEABLE=1")
{
    uint32_t result;
    read_result_after_a_free(&result);
    expect_reason("pageable");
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
    expect_reason("cuLaunchHostFunc");
}

TEST(a_pageable_copy_makes_only_the_next_free_wait)
{
    uint32_t result = 0;
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, block, 0, 4, 7, SLOW_US));
    OK(cuMemcpyDtoHAsync(&result, block, 4, stream_a));
    OK(cuMemFree(block));
    EXPECT_EQUAL(result, 7);
    warm(SMALL);
    expect_report("always or (waited_frees, barrier_frees, wait) == (1, 1, 'barrier')");
}

/* Calls an entry point that the simulated driver does not model, while a wait is owed. */
static void expect_to_pay(const char *name)
{
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, block, 0, 4, 7, UINT32_MAX)); /* too long for a query to end it */
    OK(cuMemFree(block));
    long waits = sim.host_waits;
    CUresult (*entry)(long, long, long, long) = dlsym(RTLD_DEFAULT, name);
    EXPECT_EQUAL(entry(0, 0, 0, 0), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQUAL(sim.host_waits, waits + 1);
}

static const char *const exposing[] = {
    "cuMemHostRegister_v2",
    "cuLibraryGetManaged",
    "cuStreamAddCallback",
    "cuStreamWriteValue32_v2_ptsz",
    "cuStreamWaitValue64_v2",
    "cuStreamBatchMemOp_v2",
    "cuIpcGetEventHandle",
    "cuImportExternalMemory",
    "cuImportExternalSemaphore",
    "cuMemExportToShareableHandle",
    "cuMemGetHandleForAddressRange",
    "cuGraphicsGLRegisterBuffer",
    "cuMemcpyPeerAsync",
    "cuCtxEnablePeerAccess",
    "cuGreenCtxCreate",
};

TEST(ending_privacy_pays_the_owed_wait, .variants = LENGTH(exposing), .simulated = true,
     .shimmed = true)
{
    const char *name = exposing[variant];
    expect_to_pay(name);
    expect_report("wait == 'wait' and wait_reason == 'the program called %.*s'",
                  (int)strcspn(name, "_"), name);
}

TEST(taking_things_away_pays_the_owed_wait, .simulated = true, .shimmed = true)
{
    static const char *const names[] = {"cuLibraryUnload",         "cuTexObjectDestroy",
                                        "cuSurfObjectDestroy",     "cuMemPoolTrimTo",
                                        "cuMipmappedArrayDestroy", "cuMemHostUnregister",
                                        "cuMemAddressFree",        "cuMemPoolGetAttribute",
                                        "cuDeviceGraphMemTrim",    "cuCtxSynchronize_v2"};
    for (size_t i = 0; i < LENGTH(names); i++)
        expect_to_pay(names[i]);
    expect_report("wait == 'barrier'");
}

TEST(a_driver_without_the_barrier_is_only_recorded, .simulated = true,
     .environment = "SIM_VERSION=11040")
{
    CUdeviceptr leaked;
    warm(LARGE);
    int line = LINE_OF(cuMemAlloc(&leaked, LARGE));
    OK(mix(stream_a, leaked, 0, 4, 7, 0));
    EXPECT_EQUAL(sim.allocations, 1);
    expect_report("(allocations, cache_hits, launches) == (2, 0, 1) and '11.4' in text");
    expect_report("leaks == {%d: %zu}", line, LARGE);
}

TEST(with_the_pool_off_the_driver_serves_all, .shimmed = true, .environment = "GPUSHIM_POOL=off")
{
    warm(LARGE);
    warm(LARGE);
    expect_report("(allocations, frees, cache_hits) == (2, 2, 0) and 'POOL is off' in text");
}
