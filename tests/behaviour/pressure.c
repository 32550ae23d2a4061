/* The cache gives way. These fill the simulated device of 1 GiB; sharing.c fills a real one. */
#include "behaviour.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#define ROOMY .simulated = true, .environment = "GPUSHIM_CACHE_LIMIT=1G"

static CUresult want(unsigned consumer, size_t size)
{
    CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUDA_ARRAY_DESCRIPTOR shape = {size / 4096, 1024, CU_AD_FORMAT_FLOAT, 1};
    CUdeviceptr block;
    switch (consumer) {
    case 0:
        return cuMemAlloc(&block, size);
    case 1:
        return cuMemAllocPitch(&block, &(size_t){0}, size / 1024, 1024, 4);
    case 2:
        return cuMemAllocAsync(&block, size, stream_a);
    case 3:
        return cuMemCreate(&(CUmemGenericAllocationHandle){0}, size, &on_device, 0);
    case 4:
        return cuArrayCreate(&(CUarray){0}, &shape);
    case 5:
        sim.hidden_need = size;
        return cuModuleLoadData(&(CUmodule){0}, kernels_ptx);
    default:
        sim.hidden_need = size;
        return mix(stream_a, 0, 0, 0, 0, 0);
    }
}

TEST(whoever_needs_the_caches_memory_gets_it, .variants = 7, ROOMY)
{
    CUdeviceptr blocks[9];
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = allocate(96 * MIB);
    OK(mix(stream_b, blocks[0], 0, 4, 1, SLOW_US));
    for (size_t i = 0; i < LENGTH(blocks); i++)
        OK(cuMemFree(blocks[i]));
    OK(want(variant, 512 * MIB));
    expect_report("cache_flushes == 1");
}

TEST(cached_memory_counts_as_free, ROOMY)
{
    size_t before = free_memory(), total;
    cycle(600 * MIB);
    cycle(SMALL);
    EXPECT_EQUAL(free_memory(), before);
    OK(cuMemGetInfo(NULL, &total));
    allocate(before);
}

TEST(a_program_that_leaves_two_percent_free_fits, .variants = 3, .simulated = true)
{
    size_t room = free_memory() / 50 * 49 / (2 * MIB) * (2 * MIB);
    if (variant == 0) {
        for (size_t size = MIB; size <= room; size += size / 9)
            cycle(size);
    }
    for (size_t used = 0; variant == 1 && used + 34 * MIB <= room; used += 34 * MIB)
        allocate(34 * MIB);
    if (variant == 2) {
        cycle(room / 2);
        for (size_t used = 0; used + 66 * MIB <= room; used += 66 * MIB)
            allocate(66 * MIB);
    }
    expect_report("allocations > 10 and peak_live_bytes > 890 << 20");
}

/* The library's own thread evicts too, and a free does not wait for it. Without that thread the
 * limits are exact, and it is the frees that keep them. */
static void let_no_thread_start(void)
{
    pthread_attr_t attributes;
    EXPECT(pthread_attr_init(&attributes) == 0);
    EXPECT(pthread_attr_setstacksize(&attributes, (size_t)1 << 60) == 0);
    EXPECT(pthread_setattr_default_np(&attributes) == 0);
    pthread_attr_destroy(&attributes);
}

/* Other processes cannot make it give way. */
TEST(the_cache_leaves_two_percent_of_the_device, ROOMY)
{
    let_no_thread_start();
    CUdeviceptr first = allocate(512 * MIB), second = allocate(500 * MIB);
    OK(cuMemFree(first));
    OK(cuMemFree(second));
    EXPECT(sim.used[0] <= 1024 * MIB / 50 * 49);
}

TEST(a_request_that_cannot_fit_fails_at_once_beside_a_waiting_kernel, .simulated = true)
{
    CUdeviceptr flag = allocate(500 * MIB);
    cycle(SMALL);
    OK(await(stream_a, flag));
    EXPECT_EQUAL(want(0, 900 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(mix(stream_b, flag, 0, 4, 1, 0));
    OK(cuCtxSynchronize());
    expect_report("cache_flushes == 0");
}

TEST(the_cache_gives_way_during_a_capture, ROOMY)
{
    CUgraph graph;
    cycle(600 * MIB);
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate(700 * MIB);
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphDestroy(graph));
}

TEST(pinned_memory_goes_back_in_a_sandbox_made_later, .simulated = true,
     .environment = "GPUSHIM_HOST_CACHE_LIMIT=5M")
{
    struct sock_filter refuse_membarrier[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {LENGTH(refuse_membarrier), refuse_membarrier};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    void *first, *second;
    OK(cuMemAllocHost(&first, LARGE));
    OK(cuMemAllocHost(&second, LARGE));
    OK(cuMemFreeHost(first));
    OK(cuMemFreeHost(second));
    EVENTUALLY(sim.allocations < 2);
}

static void allocate_at_exit(void)
{
    if (want(0, 700 * MIB) != CUDA_SUCCESS)
        abort();
}

TEST(the_cache_gives_way_to_an_exit_handler, ROOMY)
{
    EXPECT(atexit(allocate_at_exit) == 0);
    cycle(600 * MIB);
}

TEST(the_cache_limits_hold, .simulated = true, .shimmed = true,
     .environment = "GPUSHIM_CACHE_LIMIT=2% GPUSHIM_HOST_CACHE_LIMIT=5M")
{
    let_no_thread_start();
    for (size_t size = 2 * MIB; size < 40 * MIB; size += 2 * MIB) {
        CUdeviceptr first = allocate(size), second = allocate(size);
        OK(mix(stream_a, first, 0, 4, 1, 0));
        OK(cuMemFree(first));
        OK(cuMemFree(second));
        OK(cuCtxSynchronize()); /* a block that is being cleared goes afterwards */
        EXPECT(sim.used[0] <= 1024 * MIB / 50);
    }
    void *pinned[3];
    long before = sim.allocations;
    for (size_t i = 0; i < LENGTH(pinned); i++)
        OK(cuMemAllocHost(&pinned[i], 2 * MIB));
    for (size_t i = 0; i < LENGTH(pinned); i++)
        OK(cuMemFreeHost(pinned[i]));
    EXPECT_EQUAL(sim.allocations, before + 2);
}

TEST(an_idle_cache_goes_back, .shimmed = true)
{
    void *pinned;
    time_t start = time(NULL);
    CUdeviceptr large = allocate(LARGE), small = allocate(SMALL);
    OK(cuMemAllocHost(&pinned, SMALL));
    OK(cuMemFree(large));
    OK(cuMemFree(small));
    OK(cuMemFreeHost(pinned));
    EVENTUALLY(!driver_holds(large));
    EXPECT(time(NULL) - start >= 9);
    EVENTUALLY(!driver_holds(small) && !driver_holds((uintptr_t)pinned));
}

/* The last two would need the context idle, and a real free would keep the launch out. */
TEST(idle_blocks_go_back_without_holding_up_a_launch, .shimmed = true)
{
    void *pinned;
    CUdeviceptr flag = allocate(SMALL), large = allocate(LARGE), small = allocate(SMALL);
    OK(cuMemAllocHost(&pinned, LARGE));
    OK(cuMemFree(large));
    OK(cuMemFree(small));
    OK(cuMemFreeHost(pinned));
    OK(await(stream_a, flag));
    EVENTUALLY(!driver_holds(large));
    sleep_ms(500);
    OK(mix(stream_b, flag, 0, 4, 1, 0));
    OK(cuCtxSynchronize());
    EVENTUALLY(!driver_holds(small) && !driver_holds((uintptr_t)pinned));
}
