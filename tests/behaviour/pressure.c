/* The cache gives way. These fill the simulated device of 1 GiB; tests/gpu fills a real one. */
#include "behaviour.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

static size_t free_memory(void)
{
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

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

TEST(whoever_needs_the_caches_memory_gets_it, .variants = 7, .simulated = true)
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

TEST(cached_memory_counts_as_free, .simulated = true)
{
    size_t before = free_memory(), total;
    warm(600 * MIB);
    warm(SMALL);
    EXPECT_EQUAL(free_memory(), before);
    OK(cuMemGetInfo(NULL, &total));
    allocate(before);
}

TEST(a_program_that_leaves_two_percent_free_fits, .variants = 3, .simulated = true)
{
    size_t room = free_memory() / 50 * 49 / (2 * MIB) * (2 * MIB);
    if (variant == 0) {
        for (size_t size = MIB; size <= room; size += size / 9)
            warm(size);
    }
    for (size_t used = 0; variant == 1 && used + 34 * MIB <= room; used += 34 * MIB)
        allocate(34 * MIB);
    if (variant == 2) {
        warm(room / 2);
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
TEST(the_cache_leaves_two_percent_of_the_device, .simulated = true)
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
    warm(SMALL);
    OK(await(stream_a, flag));
    EXPECT_EQUAL(want(0, 900 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(mix(stream_b, flag, 0, 4, 1, 0));
    OK(cuCtxSynchronize());
    expect_report("cache_flushes == 0");
}

TEST(the_cache_gives_way_during_a_capture, .simulated = true)
{
    CUgraph graph;
    warm(600 * MIB);
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_RELAXED));
    allocate(700 * MIB);
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphDestroy(graph));
}

TEST(the_cache_gives_way_in_a_sandbox_made_later, .simulated = true)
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
    warm(600 * MIB);
    allocate(700 * MIB);
}

static void allocate_at_exit(void)
{
    if (want(0, 700 * MIB) != CUDA_SUCCESS)
        abort();
}

TEST(the_cache_gives_way_to_an_exit_handler, .simulated = true)
{
    EXPECT(atexit(allocate_at_exit) == 0);
    warm(600 * MIB);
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

/* A copy from a freed block works for as long as the cache holds it. */
static bool is_cached(CUdeviceptr block)
{
    uint32_t word;
    return cuMemcpyDtoH(&word, block, sizeof word) == CUDA_SUCCESS;
}

static unsigned seconds_until_gone(CUdeviceptr block)
{
    time_t start = time(NULL);
    while (is_cached(block))
        sleep_ms(100);
    return (unsigned)(time(NULL) - start);
}

TEST(an_idle_cache_goes_back, .shimmed = true)
{
    CUdeviceptr block = allocate(LARGE);
    OK(cuMemFree(block));
    EXPECT(seconds_until_gone(block) >= 9);
}

TEST(the_idle_thread_does_not_free_beside_a_waiting_kernel, .shimmed = true)
{
    CUdeviceptr flag = allocate(SMALL), block = allocate(LARGE);
    OK(cuMemFree(block));
    OK(await(stream_a, flag));
    sleep_ms(11000);
    OK(mix(stream_b, flag, 0, 4, 1, 0));
    OK(cuCtxSynchronize());
    seconds_until_gone(block);
}
