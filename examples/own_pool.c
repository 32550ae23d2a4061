/* A pool of equal slots that tells gpushim about them, so that the report names the code that holds
 * them. The program keeps one slot of every ten requests.
 *
 *     cc -g own_pool.c -lcuda -o own-pool && gpushim run -- ./own-pool */
#include <cuda.h>
#include <gpushim.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SLOTS = 32,
    SLOT_SIZE = 1 << 20,
    REQUESTS = 300,
};

static CUdeviceptr spare[SLOTS];
static int spare_count;

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "own-pool: CUDA error %d\n", result);
        exit(1);
    }
}

static CUdeviceptr take(void)
{
    check(spare_count ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
    CUdeviceptr slot = spare[--spare_count];
    gpushim_allocated("Server", (void *)slot, SLOT_SIZE, 0);
    return slot;
}

static void give(CUdeviceptr slot)
{
    gpushim_freed("Server", (void *)slot);
    spare[spare_count++] = slot;
}

static void serve(void)
{
    CUdeviceptr scratch = take();
    check(cuMemsetD8Async(scratch, 0, SLOT_SIZE, NULL));
    give(scratch);
}

static void remember(void)
{
    check(cuMemsetD8Async(take(), 1, SLOT_SIZE, NULL));
}

int main(void)
{
    CUcontext context;
    CUdeviceptr slab;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemAlloc(&slab, (size_t)SLOTS * SLOT_SIZE));
    for (; spare_count < SLOTS; spare_count++)
        spare[spare_count] = slab + (size_t)spare_count * SLOT_SIZE;

    for (int request = 0; request < REQUESTS; request++) {
        serve();
        if (request % 10 == 0)
            remember();
    }
    check(cuMemFree(slab));
    return 0;
}
