/* bugs SCENARIO [NUMBER...]: programs with and without bugs, for the simulated driver, whose memory
 * the host can write as a stray kernel would. Tests name a line by the comment at its end. */
#include "kit.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define ALLOCATE(block, size) \
    CUdeviceptr block;        \
    OK(cuMemAlloc(&(block), size))

enum {
    THREADS = 4,
    ROUNDS = 20,
};

static size_t numbers[3];

static void stray(CUdeviceptr address)
{
    OK(cuCtxSynchronize());
    *(char *)address = 1;
}

static void fill(CUdeviceptr block, size_t size, uint32_t word)
{
    OK(mix(stream_a, block, 0, size, word, 0));
}

static void churn(size_t size, size_t count)
{
    while (count--)
        OK(cuMemFree(allocate(size)));
}

/* Three blocks of that size are written to their last byte, and the second one byte further. */
static void sizes(void)
{
    size_t size = numbers[0];
    for (size_t i = 0; i < 3; i++) {
        ALLOCATE(block, size); /* sizes */
        OK(cuMemsetD8Async(block, 1, size, NULL));
        if (i == 1)
            stray(block + size);
        OK(cuMemFree(block));
    }
}

static void late_kernel(void)
{
    OK(say(stream_a));     /* before the block lived */
    ALLOCATE(block, 1003); /* late */
    ALLOCATE(flag, 4);
    OK(cuMemcpyHtoD(flag, &(uint32_t){1}, 4));
    OK(await(stream_b, flag));
    OK(mix(stream_a, block, 0, 1004, 0, SLOW_US));
    OK(await(stream_b, flag));
    OK(cuMemFree(block));
    OK(cuMemFree(flag));
}

/* Ends by exit, a reset or the last release. */
static void unfreed(void)
{
    ALLOCATE(live, 100); /* live */
    ALLOCATE(freed, 100);
    OK(cuMemFree(freed));
    stray(live + 355);
    stray(freed + 99);
    if (numbers[0] == 1)
        OK(cuDevicePrimaryCtxReset(0));
    if (numbers[0] == 2)
        OK(cuDevicePrimaryCtxRelease(0));
    if (numbers[0] == 1) {
        kit_start();
        churn(100, 1);
    }
}

/* Frees that many blocks of that size between the free and the write. */
static void write_freed(void)
{
    ALLOCATE(block, 1000); /* victim */
    OK(cuMemFree(block));  /* its free */
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxRelease(0));
    churn(numbers[1], numbers[0]);
    fill(block + 40, 4, 0);
}

static void write_then_leave(void)
{
    ALLOCATE(block, 1000);
    OK(cuMemFree(block));
    stray(block + 7);
    churn(16, 1024);
    ALLOCATE(again, 1000);
    EXPECT_EQUAL(again, block);
    EXPECT_EQUAL(word_at(again + 4), 0);
    OK(cuMemFree(again));
}

static void pressure(void)
{
    ALLOCATE(block, 6 * MIB);
    OK(cuMemFree(block));
    stray(block + 5 * MIB);
    churn(12 * MIB, 1);
}

static void copies(void)
{
    static char host[1024];
    ALLOCATE(block, 1000); /* copied */
    ALLOCATE(freed, 1000);
    OK(cuMemFree(freed)); /* freed before the copy */
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 100,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = block,
                          .dstPitch = 100,
                          .WidthInBytes = 100,
                          .Height = 11};
    OK(cuMemcpyHtoD(block, host, 1000));
    OK(cuMemcpyDtoH(host, block + 999, 1));
    printf("%d\n", cuMemcpyHtoD(block, host, 1001));               /* to */
    printf("%d\n", cuMemcpyDtoHAsync(host, block + 999, 2, NULL)); /* from */
    printf("%d\n", cuMemsetD32Async(block + 4, 0, 250, NULL));     /* set */
    printf("%d\n", cuMemcpyDtoDAsync(block, freed + 8, 16, NULL)); /* stale */
    printf("%d\n", cuMemcpy2D(&rows));                             /* rows */
    OK(cuMemFree(block));
}

static void *work(void *number)
{
    OK(cuCtxSetCurrent(context));
    for (size_t round = 0; round < ROUNDS; round++) {
        ALLOCATE(block, 64); /* shared */
        fill(block, 64 + 4 * (numbers[0] && round == 7), (uint32_t)((size_t)number * 100 + round));
        OK(cuMemFree(block));
    }
    return NULL;
}

/* With a second number they run in turn, from that one on. */
static void threads(void)
{
    pthread_t all[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        EXPECT(!pthread_create(&all[i], NULL, work, (void *)((i + numbers[1]) % THREADS)));
        EXPECT(!numbers[1] || !pthread_join(all[i], NULL));
    }
    for (size_t i = 0; !numbers[1] && i < THREADS; i++)
        EXPECT(!pthread_join(all[i], NULL));
}

static void unchecked(void)
{
    CUdeviceptr managed, inside;
    CUgraph graph;
    OK(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL)); /* managed */
    OK(cuMemFree(managed));
    ALLOCATE(before, 64); /* before */
    CUdeviceptr out = allocate(64);
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemAlloc(&inside, 64)); /* inside */
    fill(out, 64, 5);
    OK(cuMemFree(before));
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphDestroy(graph));
    OK(cuMemFree(inside));
    OK(cuMemFree(out));
}

static void faulted(void)
{
    ALLOCATE(block, 64); /* faulted */
    fill(8, 4, 0);
    EXPECT_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void only_managed(void)
{
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemFree(managed));
}

/* The third round's result has the first number added, or the pid if that is 1. The second number
 * makes blocks reuse memory that holds other bytes. With a third, each result is copied. */
static void compute(void)
{
    uint32_t noise = numbers[0] == 1 ? (uint32_t)getpid() : (uint32_t)numbers[0], host[4];
    ALLOCATE(neighbour, 8); /* or the driver would hand out a new page of zeros */
    if (numbers[1]) {
        ALLOCATE(litter, 1001);
        OK(cuMemsetD8Async(litter, 0xaa, 1001, NULL));
        OK(cuMemFree(litter));
    }
    for (uint32_t round = 0; round < 4; round++) {
        ALLOCATE(result, 1001); /* result */
        fill(result, 500, round + (round == 2 ? noise : 0));
        if (numbers[2]) {
            OK(cuMemcpyDtoHAsync(host, result, sizeof host, stream_a)); /* download */
            OK(cuStreamSynchronize(stream_a));
        }
        OK(cuMemFree(result));
    }
    OK(cuMemFree(neighbour));
}

static void last_byte(void)
{
    ALLOCATE(block, MIB + 3);
    OK(cuMemsetD8Async(block + MIB + 2, (unsigned char)numbers[0], 1, NULL));
    OK(cuMemFree(block));
}

static void pointers(void)
{
    ALLOCATE(table, 32);
    void *heap = malloc(1);
    uint64_t words[] = {table + numbers[0], numbers[1], (uintptr_t)heap, (uintptr_t)&table};
    OK(cuMemcpyHtoD(table, words, sizeof words));
    OK(cuMemFree(table));
    free(heap);
}

/* Pauses that many milliseconds after a copy and a launch that the checks take a stack for. */
static void pauses(void)
{
    ALLOCATE(block, 1000);
    word_at(block);
    fill(block, 1004, 0);
    sleep_ms((unsigned)numbers[0]);
    ALLOCATE(next, 1000);
    word_at(next);
    fill(next, 1004, 0);
    sleep_ms((unsigned)numbers[0]);
    OK(cuMemFree(next));
    OK(cuMemFree(block));
}

int main(int argc, char **argv)
{
#define NAMED(function)     \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {NAMED(sizes),       NAMED(late_kernel),  NAMED(unfreed),
                     NAMED(write_freed), NAMED(pressure),     NAMED(write_then_leave),
                     NAMED(copies),      NAMED(threads),      NAMED(unchecked),
                     NAMED(faulted),     NAMED(only_managed), NAMED(compute),
                     NAMED(last_byte),   NAMED(pointers),     NAMED(pauses)};
    size_t chosen = 0;
    EXPECT(argc > 1 && argc - 2 <= (int)LENGTH(numbers));
    for (int i = 2; i < argc; i++)
        numbers[i - 2] = strtoul(argv[i], NULL, 0);
    while (chosen < LENGTH(scenarios) && strcmp(scenarios[chosen].name, argv[1]) != 0)
        chosen++;
    EXPECT(chosen < LENGTH(scenarios));
    kit_start();
    scenarios[chosen].play();
    kit_finish();
    return 0;
}
