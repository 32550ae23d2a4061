#include "kit.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

CUcontext context;
CUstream stream_a, stream_b;

void kit_start(void)
{
    CUresult result = cuInit(0);
    if (result && !is_simulated()) {
        fprintf(stderr, "no GPU: cuInit gave %d\n", result);
        exit(SKIPPED);
    }
    OK(result);
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    kernels = load_kernels();
    stream_a = new_stream();
    stream_b = new_stream();
}

void kit_finish(void)
{
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    if (!active)
        return;
    /* After a fault these fail, and still count. */
    cuStreamDestroy(stream_a);
    cuStreamDestroy(stream_b);
    cuModuleUnload(kernels.module);
}

bool is_simulated(void)
{
    return &sim != NULL;
}

bool is_shimmed(void)
{
    const char *preload = getenv("LD_PRELOAD");
    return preload && strstr(preload, "gpushim");
}

CUdeviceptr allocate(size_t size)
{
    CUdeviceptr block;
    OK(cuMemAlloc(&block, size));
    return block;
}

CUstream new_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    return event;
}

uint32_t word_at(CUdeviceptr address)
{
    uint32_t word;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

unsigned reach_steady_state(size_t size)
{
    enum {
        FREES = 2500,
        MOST = 64,
    };
    CUdeviceptr seen[MOST];
    unsigned count = 0;
    for (int i = 0; i < (is_shimmed() ? FREES : 1); i++) {
        CUdeviceptr block = allocate(size);
        unsigned at = 0;
        while (at < count && seen[at] != block)
            at++;
        if (at == count && count < MOST)
            seen[count++] = block;
        OK(cuMemFree(block));
    }
    return count;
}

struct errand {
    void (*function)(void *);
    void *argument;
};

static void *run_errand(void *data)
{
    const struct errand *errand = data;
    OK(cuCtxSetCurrent(context));
    errand->function(errand->argument);
    return NULL;
}

void on_another_thread(void (*function)(void *), void *argument)
{
    pthread_t thread;
    struct errand errand = {function, argument};
    EXPECT(pthread_create(&thread, NULL, run_errand, &errand) == 0);
    pthread_join(thread, NULL);
}

void sleep_ms(unsigned milliseconds)
{
    usleep(milliseconds * 1000);
}
