/* A kernel's fault shows where it does on the driver, and never passes the gate. */
#include "behaviour.h"

static void fault_later(void)
{
    OK(mix(stream_a, 8, 0, 4, 1, SLOW_US));
}

static void expect_to_fail_the_gate(void)
{
    expect_report("not passed and 'a kernel faulted (error 700)' in text");
}

TEST(a_free_reports_a_fault_and_so_does_every_later_call, .variants = 2)
{
    CUdeviceptr block = allocate(SMALL), other = allocate(SMALL);
    warm(SMALL);
    fault_later();
    EXPECT_EQUAL(variant ? cuMemFree(other) : cuStreamSynchronize(stream_a),
                 CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQUAL(cuMemAlloc(&other, SMALL), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQUAL(cuMemcpyHtoD(block, &other, 2 * SMALL), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQUAL(cuMemFree(block), CUDA_ERROR_ILLEGAL_ADDRESS);
    expect_to_fail_the_gate();
}

static void end_without_hearing_of_it(void)
{
    if (variant == 1)
        OK(cuDevicePrimaryCtxReset(0));
    if (variant == 2)
        OK(cuDevicePrimaryCtxRelease(0));
    expect_to_fail_the_gate();
}

TEST(a_fault_that_no_call_reports_fails_the_gate, .variants = 3, .shimmed = true)
{
    fault_later();
    end_without_hearing_of_it();
}

TEST(a_fault_behind_a_barrier_fails_the_gate, .variants = 3, .shimmed = true, .environment = FAST)
{
    CUdeviceptr block = allocate(SMALL);
    OK(mix(stream_a, 8, 0, 4, 1, variant == 2 ? SLOW_US : 20 * SLOW_US));
    OK(cuMemFree(block));
    end_without_hearing_of_it();
}

TEST(a_kernel_that_never_ends_does_not_hold_up_the_exit)
{
    CUdeviceptr block = allocate(SMALL);
    OK(cuMemFree(block));
    start_waiting_kernel();
    expect_report("'faulted' not in text");
}
