/* Zeros that the library copies into a new block cause no hang, and never arrive late. */
#include "zeros.h"

#include <stdlib.h>

/* A memset would wait for the kernel, and the copy that ends the kernel for the memset. */
TEST(a_lone_block_reads_zero_beside_a_kernel_that_fills_the_gpu, .variants = 2)
{
    enum {
        BLOCKS = 1024,
        THREADS = 1024,
    };
    static const uint32_t go = 1;
    CUdeviceptr flag = allocate(LARGE);
    size_t size = variant ? 3 * MIB / 2 : 16 * KIB;
    stain_a_page();
    OK(cuLaunchKernel(kernels.await, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream_a, (void *[]){&flag},
                      NULL));
    end_capture();
    CUdeviceptr block = variant ? allocate_pitched(size) : allocate(size);
    OK(cuMemcpyHtoDAsync(flag, &go, sizeof go, stream_b));
    OK(cuCtxSynchronize());
    expect_zeros_in(block, size);
}

/* Nothing of the library's can run until the host goes on: it stands behind the program's barrier,
 * or in the one hardware queue behind the second kernel. */
static void allocate_while_held_back(void)
{
    volatile uint32_t *flag;
    CUevent event = new_event();
    OK(cuMemAllocHost((void **)&flag, LARGE));
    stain_a_page();
    OK(await(stream_a, (CUdeviceptr)flag));
    end_capture();
    OK(await(stream_a, (CUdeviceptr)flag));
    if (variant & 1) {
        OK(cuEventRecord(event, stream_a));
        OK(cuCtxWaitEvent(context, event));
    }
    CUdeviceptr block = allocate(16 * KIB);
    CUresult state = cuStreamQuery(stream_b);
    EXPECT(!state || state == CUDA_ERROR_NOT_READY);
    *flag = 1;
    expect_zeros_in(block, 16 * KIB);
}

TEST(an_allocation_does_not_wait_for_a_kernel_that_waits_for_the_host, .variants = 4,
     .environment = "CUDA_DEVICE_MAX_CONNECTIONS=1")
{
    if (variant & 2) {
        EXPECT(atexit(allocate_while_held_back) == 0);
        warm(SMALL);
    } else {
        allocate_while_held_back();
    }
}

/* It outlasts the library's wait for the zeros. */
static CUdeviceptr allocate_behind_a_long_kernel(void)
{
    CUevent event = new_event();
    CUdeviceptr busy = allocate(LARGE);
    stain_a_page();
    OK(mix(stream_a, busy, 0, 4, 1, 20 * SLOW_US));
    end_capture();
    OK(cuEventRecord(event, stream_a));
    OK(cuCtxWaitEvent(context, event));
    return allocate(16 * KIB);
}

static void write_from_a_new_context(void)
{
    static const uint32_t word = 7;
    CUcontext second;
    CUdeviceptr block = allocate_behind_a_long_kernel();
    OK(cuCtxCreate(&second, NULL, 0, 0));
    OK(cuMemcpyHtoD(block, &word, sizeof word));
    OK(cuCtxSynchronize());
    OK(cuCtxSetCurrent(context));
    EXPECT_EQUAL(word_at(block), word);
}

TEST(no_zeros_arrive_after_another_contexts_bytes, .variants = 2)
{
    if (variant) {
        EXPECT(atexit(write_from_a_new_context) == 0);
        warm(SMALL);
    } else {
        write_from_a_new_context();
    }
}

TEST(a_block_is_shared_only_once_its_zeros_have_arrived, .variants = 2, .simulated = true,
     .shimmed = true)
{
    CUdeviceptr block = allocate_behind_a_long_kernel();
    if (variant)
        OK(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
    else
        OK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, block));
    EXPECT_EQUAL(*(volatile uint32_t *)block, 0); /* as a peer would, past every stream */
}

TEST(no_zeros_arrive_late_whichever_call_fails, .variants = 16, .simulated = true, .shimmed = true)
{
    static const uint32_t word = 7;
    CUdeviceptr block;
    stain_a_page();
    sim.failure = CUDA_ERROR_UNKNOWN;
    sim.calls_to_failure = variant + 1;
    if (cuMemAlloc(&block, 16 * KIB))
        block = allocate(16 * KIB);
    sim.calls_to_failure = 0;
    OK(cuMemcpyHtoDAsync(block, &word, sizeof word, stream_a));
    OK(cuStreamSynchronize(stream_a));
    end_capture();
    OK(cuCtxSynchronize());
    EXPECT_EQUAL(word_at(block), word);
}
