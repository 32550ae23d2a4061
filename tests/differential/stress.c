/* usage: stress OPERATIONS    16 threads allocate, launch and free, and pass blocks to each other.
 * No two may ever hold one block, and the library's memory must not grow with the operations. */
#include "kit.h"

#include <malloc.h>
#include <pthread.h>

enum {
    THREADS = 16,
    SLOTS = 256,
    PHASES = 4,
};

static _Atomic CUdeviceptr slots[SLOTS];
static pthread_barrier_t phase_end;
static long steps;

/* One for each address that the simulated driver can give. */
static atomic_uchar *claim_of(CUdeviceptr block)
{
    static atomic_uchar claims[1 << 24];
    return &claims[block / 512 % LENGTH(claims)];
}

static void release(CUdeviceptr block)
{
    if (!block)
        return;
    EXPECT_EQUAL(atomic_exchange(claim_of(block), 0), 1);
    OK(cuMemFree(block));
}

static void *work(void *data)
{
    unsigned seed = (unsigned)(uintptr_t)data;
    OK(cuCtxSetCurrent(context));
    CUstream stream = new_stream();
    for (int phase = 0; phase < PHASES; phase++) {
        for (long step = 0; step < steps; step++) {
            unsigned dice = (unsigned)rand_r(&seed);
            size_t size = dice % 64 ? (size_t)512 << dice / 64 % 8 : (1 + dice / 64 % 8) * MIB + 4;
            CUdeviceptr block = allocate(size);
            EXPECT_EQUAL(atomic_exchange(claim_of(block), 1), 0);
            if (dice % 101 == 0)
                OK(mix(stream, block, 0, 4, dice, 0));
            if (dice % 1009 == 0)
                OK(cuStreamSynchronize(stream));
            release(atomic_exchange(&slots[dice / 512 % SLOTS], block));
        }
        pthread_barrier_wait(&phase_end);
    }
    return NULL;
}

/* The C library's heap is where the library keeps its tables. */
static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2 && is_simulated());
    steps = strtol(argv[1], NULL, 10) / (2 * THREADS * PHASES);
    kit_start();
    pthread_t threads[THREADS];
    pthread_barrier_init(&phase_end, NULL, THREADS + 1);
    for (uintptr_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, work, (void *)i) == 0);

    size_t heaps[PHASES];
    for (int phase = 0; phase < PHASES; phase++) {
        pthread_barrier_wait(&phase_end);
        heaps[phase] = heap_in_use();
        printf("heap after %ld operations: %zu bytes\n", (phase + 1) * steps * 2 * THREADS,
               heaps[phase]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++)
        release(slots[i]);
    /* A byte for each operation would be several times this. */
    EXPECT(heaps[PHASES - 1] < heaps[0] + 512 * KIB);
    return 0;
}
