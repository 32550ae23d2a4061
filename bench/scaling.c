/* How the cost of an allocate-free pair, and the process's memory, grow with live blocks and with
 * sites. It runs on either driver; pool.py runs it with and without the library, and
 * labels its figures: nanoseconds before and after, or bytes. */
#include "kit.h"

#include <time.h>
#include <unistd.h>

enum {
    SIZE = 512,
    DIGITS = 4, /* in a site's number; each digit picks one of ten calls in one frame */
    PAIRS = 200000,
    ROUNDS = 15,
    MOST_BLOCKS = 100000,
    STRIDE = 7919, /* a prime, to visit blocks and sites in a scattered order */
};

static CUdeviceptr blocks[MOST_BLOCKS];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double resident_bytes(void)
{
    char line[128], *second;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file && fgets(line, sizeof line, file));
    fclose(file);
    strtol(line, &second, 10);
    return strtod(second, NULL) * getpagesize();
}

/* The asm keeps the ten calls apart, and none a tail call. */
#define DESCEND(digit)                                   \
    case digit:                                          \
        block = allocate_at(site / 10, digits - 1);      \
        __asm__ volatile("" : "+r"(block) : "i"(digit)); \
        break

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static CUdeviceptr allocate_at(unsigned site, int digits)
{
    CUdeviceptr block = 0;
    if (!digits)
        return allocate(SIZE);
    switch (site % 10) {
        DESCEND(0);
        DESCEND(1);
        DESCEND(2);
        DESCEND(3);
        DESCEND(4);
        DESCEND(5);
        DESCEND(6);
        DESCEND(7);
        DESCEND(8);
        DESCEND(9);
    }
    return block;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median, in nanoseconds. With `live` 0 it frees the block just allocated; otherwise one of
 * that many, which no longer is in the processor's cache. */
__attribute__((noinline)) static double time_pairs(unsigned live, unsigned sites)
{
    unsigned pairs = is_shimmed() ? PAIRS : 1;
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (unsigned i = 0; i < pairs; i++) {
            CUdeviceptr *block = &blocks[live ? i * STRIDE % live : 0];
            OK(cuMemFree(*block));
            *block = allocate_at(i * STRIDE % sites, DIGITS);
        }
        rounds[round] = (now() - start) / pairs;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, compare);
    return rounds[ROUNDS / 2];
}

int main(void)
{
    double newest[2], scattered[2], by_site[2], memory[2];
    for (unsigned i = 0; i < MOST_BLOCKS; i++)
        *(volatile CUdeviceptr *)&blocks[i] = 0;
    kit_start();
    blocks[0] = allocate(SIZE);

    for (volatile unsigned step = 0; step < 2; step++) {
        by_site[step] = time_pairs(0, step ? 10000 : 1000);
        memory[step] = resident_bytes();
    }
    printf("sites %.1f %.1f\n", by_site[0], by_site[1]);
    printf("site %.0f\n", (memory[1] - memory[0]) / 9000);

    unsigned live = 1;
    for (int step = 0; step < 2; step++) {
        while (live < (step ? MOST_BLOCKS : MOST_BLOCKS / 10))
            blocks[live++] = allocate(SIZE);
        newest[step] = time_pairs(0, 1);
        scattered[step] = time_pairs(live, 1);
        memory[step] = resident_bytes();
    }
    printf("newest %.1f %.1f\n", newest[0], newest[1]);
    printf("scattered %.1f %.1f\n", scattered[0], scattered[1]);
    printf("block %.0f\n", (memory[1] - memory[0]) / (0.9 * MOST_BLOCKS));
    return 0;
}
