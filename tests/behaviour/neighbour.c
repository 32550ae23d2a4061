/* A second process on the device. The simulated driver has no memory that processes share, so there
 * it is only an entry in the books. */
#include "behaviour.h"

#include <unistd.h>

static int requests[2], answers[2];

static CUresult answer(void)
{
    CUresult result;
    EXPECT(read(answers[0], &result, sizeof result) == sizeof result);
    return result;
}

void neighbour_start(bool shimmed)
{
    if (is_simulated()) {
        sim.neighbours++;
        return;
    }
    EXPECT(pipe(requests) == 0 && pipe(answers) == 0);
    unsetenv("GPUSHIM_OUTPUT");
    if (!shimmed)
        unsetenv("LD_PRELOAD");
    if (!fork()) {
        dup2(requests[0], STDIN_FILENO);
        dup2(answers[1], STDOUT_FILENO);
        close(requests[1]);
        execl("/proc/self/exe", "behaviour", "neighbour", NULL);
        _exit(1);
    }
    close(answers[1]);
    OK(answer());
}

CUresult neighbour_cycle(size_t size)
{
    if (is_simulated())
        return sim.used[0] + size <= 1024 * MIB ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    EXPECT(write(requests[1], &size, sizeof size) == sizeof size);
    return answer();
}

int neighbour_main(void)
{
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    CUresult result = cuCtxSetCurrent(context);
    size_t size;
    while (write(STDOUT_FILENO, &result, sizeof result) == sizeof result &&
           read(STDIN_FILENO, &size, sizeof size) == sizeof size) {
        CUdeviceptr block;
        result = cuMemAlloc(&block, size);
        if (!result)
            OK(cuMemFree(block));
    }
    return 0;
}
