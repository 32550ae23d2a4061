/* The report covers every kind of memory and of launch. */
#include "behaviour.h"

#include <pthread.h>

#define PHYSICAL (2 * MIB)

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

TEST(every_kind_is_recorded_with_its_leaks)
{
    CUDA_ARRAY_DESCRIPTOR shape = {64, 32, CU_AD_FORMAT_FLOAT, 2};
    for (int leak = 0; leak < 2; leak++) {
        CUdeviceptr pitched, managed, ordered;
        CUmemGenericAllocationHandle physical;
        CUarray array;
        void *pinned;
        size_t pitch;
        int first = LINE_OF(cuMemAllocPitch(&pitched, &pitch, 513, 4, 4));
        OK(cuMemAllocManaged(&managed, 200, CU_MEM_ATTACH_GLOBAL));
        OK(cuMemAllocAsync(&ordered, 300, stream_a));
        OK(cuMemAllocHost(&pinned, 400));
        OK(cuMemCreate(&physical, PHYSICAL, &on_device, 0));
        OK(cuArrayCreate(&array, &shape));
        EXPECT_EQUAL(pitch, 1024);
        if (leak) {
            expect_report("leaks == dict(enumerate([4096, 200, 300, 400, 2 << 20, 16384], %d))",
                          first);
            break;
        }
        OK(cuMemFree(pitched));
        OK(cuMemFree(managed));
        OK(cuMemFreeAsync(ordered, stream_a));
        OK(cuMemFreeHost(pinned));
        OK(cuMemRelease(physical));
        OK(cuArrayDestroy(array));
    }
    expect_report("kinds == {(k, 0): 2 for k in 'device managed async pinned vmm array'.split()}");
}

TEST(physical_memory_lives_while_it_is_mapped, .variants = 2)
{
    CUmemGenericAllocationHandle physical;
    CUdeviceptr range;
    int line = LINE_OF(cuMemCreate(&physical, PHYSICAL, &on_device, 0));
    OK(cuMemAddressReserve(&range, PHYSICAL, 0, 0, 0));
    OK(cuMemMap(range, PHYSICAL, 0, physical, 0));
    OK(cuMemRelease(physical));
    if (variant) {
        OK(cuMemUnmap(range, PHYSICAL));
        expect_report("frees == 1 and not leaks");
    } else {
        expect_report("leaks == {%d: 2 << 20}", line);
    }
}

TEST(a_locality_domain_is_device_memory, .simulated = true)
{
    CUmemAllocationProp properties = on_device;
    properties.location = (CUmemLocation){6, 1 | 1 << 8}; /* of CUDA 13.5: device 1, domain 1 */
    OK(cuMemCreate(&(CUmemGenericAllocationHandle){0}, PHYSICAL, &properties, 0));
    expect_report("kinds == {('vmm', 1): 1}");
}

TEST(either_free_takes_either_kind)
{
    CUdeviceptr ordered;
    warm(LARGE);
    CUdeviceptr pooled = allocate(LARGE);
    OK(mix(stream_a, pooled, 0, LARGE, 1, SLOW_US));
    OK(cuMemFreeAsync(pooled, stream_a));
    OK(cuMemAllocAsync(&ordered, 1000, stream_a));
    OK(cuCtxSynchronize());
    OK(cuMemFree(ordered));
    pooled = allocate(LARGE);
    EXPECT_EQUAL(word_at(pooled), 0);
    OK(cuMemFree(pooled));
    expect_report("(allocations, frees, cache_hits) == (5, 5, 2)");
}

static void launch_each_way(int flags)
{
    __typeof__(cuLaunchKernel) *plain;
    __typeof__(cuLaunchKernelEx) *extended;
    __typeof__(cuLaunchCooperativeKernel) *cooperative;
    OK(cuGetProcAddress("cuLaunchKernel", (void **)&plain, 12000, flags, NULL));
    OK(cuGetProcAddress("cuLaunchKernelEx", (void **)&extended, 12000, flags, NULL));
    OK(cuGetProcAddress("cuLaunchCooperativeKernel", (void **)&cooperative, 12000, flags, NULL));

    CUdeviceptr block = allocate(LARGE);
    uint32_t one = 1;
    void *arguments[] = {&block, &block, &one, &one, &one};
    OK(plain(kernels.mix, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
    OK(extended(&(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0}, kernels.mix, arguments,
                NULL));
    OK(cooperative(kernels.mix, 1, 1, 1, 1, 1, 1, 0, NULL, arguments));
    EXPECT(plain(kernels.mix, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL) != CUDA_SUCCESS);
    EXPECT_EQUAL(word_at(block), 13);
}

TEST(launches_that_ran_are_counted_in_every_form)
{
    launch_each_way(CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    launch_each_way(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);

    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(say(stream_a));
    OK(say(stream_a));
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, stream_a));
    OK(cuCtxSynchronize());
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    expect_report("kernels == {'mix': 6, '(graph launch)': 1} and launches == 7");
}

/* As the runtime's: it gives up before it has named the block to the driver. */
CUresult cudaFree(CUdeviceptr block);
__attribute__((noinline)) CUresult cudaFree(register CUdeviceptr block)
{
    CUcontext current;
    CUresult result = cuCtxGetCurrent(&current);
    return result ? result : cuMemFree(block);
}

static CUdeviceptr freed_late[2];

__attribute__((destructor)) static void free_after_the_teardown(void)
{
    if (freed_late[0] && (cudaFree(freed_late[0]) != CUDA_ERROR_DEINITIALIZED ||
                          cuMemFree(freed_late[1]) != CUDA_ERROR_DEINITIALIZED))
        abort();
}

static void leave_blocks_to_the_destructor(void)
{
    CUdeviceptr leaked;
    freed_late[0] = allocate(SMALL);
    freed_late[1] = allocate(SMALL);
    expect_report("leaks == {%d: 1000} and frees == 2", LINE_OF(cuMemAlloc(&leaked, 1000)));
}

TEST(blocks_freed_after_the_drivers_teardown_are_no_leaks)
{
    leave_blocks_to_the_destructor();
}

static void *exit_from_here(void *unused)
{
    exit(unused != NULL);
}

TEST(late_frees_count_on_a_thread_that_made_no_call)
{
    pthread_t thread;
    leave_blocks_to_the_destructor();
    EXPECT(pthread_create(&thread, NULL, exit_from_here, NULL) == 0);
    pthread_join(thread, NULL);
}

TEST(late_frees_count_under_guard, .shimmed = true, .environment = "GPUSHIM_CHECK=guard")
{
    leave_blocks_to_the_destructor();
}
