/* Native code for the scripts to call. */
#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

void start(void);
void leak(size_t size);
void leak_deep(size_t size, int depth);
void leak_on_thread(size_t size, int depth);
void call_back(void (*function)(void));
double best_time(void (*function)(void), int count);
void pair(void);

static CUcontext context;

void start(void)
{
    if (!context && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0)))
        abort();
    cuCtxSetCurrent(context);
}

void leak(size_t size)
{
    CUdeviceptr block;
    if (cuMemAlloc(&block, size)) // native
        abort();
}

void leak_deep(size_t size, int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        leak_deep(size, depth - 1);
    else
        leak(size);
}

struct request {
    size_t size;
    int depth;
};

static void *run(void *data)
{
    const struct request *request = data;
    start();
    leak_deep(request->size, request->depth);
    return NULL;
}

void leak_on_thread(size_t size, int depth)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, &(struct request){size, depth}))
        abort();
    pthread_join(thread, NULL);
}

void call_back(void (*function)(void))
{
    function();
}

/* Nanoseconds a call, in the fastest of many rounds. */
double best_time(void (*function)(void), int count)
{
    double best = 1e18;
    for (int round = 0; round < 200; round++) {
        struct timespec from, to;
        clock_gettime(CLOCK_MONOTONIC, &from);
        for (int i = 0; i < count; i++)
            function();
        clock_gettime(CLOCK_MONOTONIC, &to);
        double time = (double)(to.tv_sec - from.tv_sec) * 1e9 + (double)(to.tv_nsec - from.tv_nsec);
        best = time < best ? time : best;
    }
    return best / count;
}

void pair(void)
{
    CUdeviceptr block;
    if (cuMemAlloc(&block, 4096) || cuMemFree(block))
        abort();
}
