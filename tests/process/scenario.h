/* A program here is a set of named scenarios: PROGRAM SCENARIO [ARGUMENT...]. A scenario checks
 * what it can see from inside, and must pass without the library too unless it says otherwise. */
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STATUS_BROKEN = 99,
    MIB = 1 << 20,
};

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define EXPECT(condition) expect((condition), #condition, __FILE__, __LINE__)
#define CHECK(call) EXPECT((call) == CUDA_SUCCESS)

/* A function that stays a frame of its own. The programs are built without tail calls. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

static inline void expect(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    dprintf(STDERR_FILENO, "%s:%d: expected %s\n", file, line, text);
    _exit(STATUS_BROKEN);
}

struct scenario {
    const char *name;
    void (*play)(char **arguments);
};

#define SCENARIO(name)                                                                           \
    static void name(char **arguments);                                                          \
    __attribute__((used, section("scenarios"))) static const struct scenario scenario_##name = { \
        #name, name};                                                                            \
    static void name(__attribute__((unused)) char **arguments)

static inline int play(char **argv)
{
    extern const struct scenario __start_scenarios[], __stop_scenarios[];
    const struct scenario *scenario = __start_scenarios;
    EXPECT(argv[1]);
    while (scenario < __stop_scenarios && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    EXPECT(scenario < __stop_scenarios);
    scenario->play(argv + 2);
    return 0;
}

static inline int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static inline void *load(const char *path, int flags)
{
    void *library = dlopen(path, flags);
    expect(library, library ? "" : dlerror(), __FILE__, __LINE__);
    return library;
}

static inline pthread_t spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

/* The rest is for programs that link the driver. Each thread calls start() first. */

static inline void start(void)
{
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
}

__attribute__((always_inline)) static inline CUdeviceptr allocate(size_t size)
{
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, size));
    return block;
}

__attribute__((always_inline)) static inline void churn(size_t size)
{
    CHECK(cuMemFree(allocate(size)));
}
