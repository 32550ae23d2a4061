/* What an allocate-free pair costs from a deep stack: one that is known, one that is new each time,
 * each of those a second time, and one whose frames vary in size. It runs on either driver, and
 * prints nanoseconds of the thread's processor time: the mean, so that page faults and the growth
 * of tables count. */
#include "kit.h"

#include <time.h>

#pragma GCC diagnostic ignored "-Wvla"

enum {
    SIZE = 4096,
    DEPTH = 60,
    PAIRS = 20000,
    MOST_ROOM = 4096,
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static uint64_t scrambled(uint64_t number)
{
    number *= 0x9e3779b97f4a7c15;
    return number ^ number >> 32;
}

/* The work of the program's own calls is timed too, and then taken off. */
static bool allocates;

static void pair(void)
{
    if (allocates)
        OK(cuMemFree(allocate(SIZE)));
}

/* Each bit of `path` picks one of two calls. The asm keeps them apart, and neither a tail call. */
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static void descend(int depth, uint64_t path)
{
    if (!depth) {
        pair();
    } else if (path & 1) {
        descend(depth - 1, path >> 1);
        __asm__ volatile("" : : "i"(1));
    } else {
        descend(depth - 1, path >> 1);
        __asm__ volatile("" : : "i"(0));
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static void descend_with_room(int depth, uint64_t seed)
{
    char room[1 + seed % MOST_ROOM];
    if (depth)
        descend_with_room(depth - 1, scrambled(seed));
    else
        pair();
    __asm__ volatile("" : : "r"(room) : "memory");
}

static void known(uint64_t seed)
{
    (void)seed;
    descend(DEPTH, 0);
}

static void fresh(uint64_t seed)
{
    descend(DEPTH, seed);
}

static void varying_3(uint64_t seed)
{
    descend_with_room(2, seed);
}

static void varying_60(uint64_t seed)
{
    descend_with_room(DEPTH - 1, seed);
}

static double time_calls(void (*call)(uint64_t seed), bool with_pairs)
{
    allocates = with_pairs;
    double start = now();
    for (uint64_t i = 1; i <= PAIRS; i++)
        call(scrambled(i));
    return (now() - start) / PAIRS;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*call)(uint64_t seed);
    } cases[] = {{"known", known},
                 {"new", fresh},
                 {"second_time", fresh},
                 {"varying_3", varying_3},
                 {"varying_60", varying_60}};
    kit_start();
    CUdeviceptr kept = allocate(SIZE); /* keeps the driver's page mapped */
    reach_steady_state(SIZE);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        double calls_alone = time_calls(cases[i].call, false);
        printf("%s %.0f\n", cases[i].name, time_calls(cases[i].call, true) - calls_alone);
    }
    OK(cuMemFree(kept));
    kit_finish();
    return 0;
}
