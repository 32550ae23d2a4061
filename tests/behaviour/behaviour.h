/* A test states what the bare driver does, and has to pass with and without the library. Each runs
 * in a process of its own, so it starts out private. */
#pragma once

#include "kit.h"

struct test {
    const char *name;
    void (*run)(void);
    unsigned variants; /* it runs once for each value of `variant` below this */
    bool simulated;    /* it needs what only the simulated driver offers */
    bool shimmed;      /* it is about the library alone, and runs with its own settings only */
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

/* Leaves a block of that size in the cache. */
void warm(size_t size);

/* Frees the block while a kernel runs. Once the free waits for that, another thread launches one
 * that runs until the free has returned. Only on the simulated driver. */
void free_during_a_launch(CUdeviceptr block);
