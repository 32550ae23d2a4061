/* A test states what the bare driver does, and has to pass with and without the library. Each runs
 * in a process of its own. */
#pragma once

#include "kit.h"

struct test {
    const char *name;
    void (*run)(void);
    unsigned variants; /* it runs once for each value of `variant` below this */
    bool simulated;    /* it needs what only the simulated driver offers */
    bool shimmed;      /* it is about the library alone, and runs with its own settings only */
    bool alone;        /* it needs a real GPU to itself */
    const char *environment;
    struct test *next;
};

extern unsigned variant;

void register_test(struct test *test);

#define TEST(function, ...)                                                    \
    static void function(void);                                                \
    __attribute__((constructor)) static void register_##function(void)         \
    {                                                                          \
        static struct test test = {#function, .run = (function), __VA_ARGS__}; \
        register_test(&test);                                                  \
    }                                                                          \
    static void function(void)

/* A Python expression that must hold for the report; run.py has the names that it can use. */
void expect_report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes a call that has to succeed, and gives its line. */
#define LINE_OF(call) (OK(call), __LINE__)

#define SMALL (4 * KIB)
#define LARGE (3 * MIB)

#define FAST "GPUSHIM_WAIT=never GPUSHIM_FILL=none"
#define STAGING                                                                       \
    "GPUSHIM_COPY_THREADS=3" /* from the first large copy, however busy the cores are \
                              */

/* pageable.c: host memory with a pattern that starts with `seed`, or untouched for 0. */
char *pageable(size_t size, uint32_t seed);

/* Allocates a block and frees it. */
void cycle(size_t size);

/* Does that twice and waits, which leaves a clean block of that size in the cache. */
void warm(size_t size);

/* Does it until the library keeps the block, which it returns. */
CUdeviceptr cycle_until_cached(size_t size);

size_t free_memory(void);
size_t percent(unsigned share); /* of device 0's memory */

/* Whether the driver itself has an allocation there, as it has for a cached block. */
bool driver_holds(CUdeviceptr address);

/* Polls for up to 30 s. */
#define EVENTUALLY(condition)                       \
    for (int tries = 0; !(condition); sleep_ms(10)) \
    EXPECT(++tries < 3000)

/* Starts a kernel on stream_a that runs until the host sets the word that this returns. */
atomic_uint *start_waiting_kernel(void);

/* Another thread sets it in 0.1 s. */
void set_flag_later(atomic_uint *flag);

/* neighbour.c: another process on the device. Starting it returns once it could allocate. */
void neighbour_start(bool shimmed);
CUresult neighbour_cycle(size_t size);
int neighbour_main(void);

/* Frees the block while a kernel runs. Once the free waits for that, another thread launches one
 * that runs until the free has returned. Only on the simulated driver. */
void free_during_a_launch(CUdeviceptr block);
