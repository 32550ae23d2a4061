/* The driver's start and end, and what every call goes through. */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct setup setup;
_Thread_local const char *twin_name;
_Thread_local struct sim_call last_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static bool forked;

static const struct sim_call *get_last_call(void)
{
    return &last_call;
}

struct sim sim = {.last_call = get_last_call};

void misuse(const char *what)
{
    fprintf(stderr, "simulated driver: %s\n", what);
    abort();
}

void *zeroed(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        misuse("out of host memory");
    return memory;
}

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void load(void)
{
    setup.memory = (size_t)setting("SIM_MEMORY_MIB", 1024) << 20;
    setup.pitch = (size_t)setting("SIM_PITCH", 512);
    setup.version = (int)setting("SIM_VERSION", 13000);
    setup.pageable = (int)setting("SIM_PAGEABLE", 0);
    setup.integrated = (int)setting("SIM_INTEGRATED", 0);
    setup.pools = (int)setting("SIM_POOLS", 1);
}

static bool is_the_programs_thread(void)
{
    char name[16] = "";
    pthread_getname_np(pthread_self(), name, sizeof name);
    return strncmp(name, "gpushim", strlen("gpushim")) != 0;
}

CUresult call_check(const char *name)
{
    CUresult now = state;
    if (now == CUDA_ERROR_DEINITIALIZED && sim.strict_exit &&
        (!is_the_programs_thread() ||
         (strcmp(name, "cuMemAlloc_v2") != 0 && strcmp(name, "cuMemFree_v2") != 0)))
        misuse(name);
    TRY(now);
    if (sim.calls_to_failure <= 0 || --sim.calls_to_failure)
        return CUDA_SUCCESS;
    sim.failed_call = name;
    return (CUresult)sim.failure;
}

CUresult call_begin(const char *name, enum needs needs)
{
    TRY(call_check(name));
    pthread_mutex_lock(&lock);
    CUresult result = context_check(current(), needs);
    if (!result && needs & UNSAFE)
        result = capture_check_unsafe();
    if (result)
        pthread_mutex_unlock(&lock);
    return result;
}

void call_end(const CUresult *begun)
{
    if (!*begun)
        pthread_mutex_unlock(&lock);
}

void call_yield_to(sim_pause *function)
{
    if (!function)
        return;
    pthread_mutex_unlock(&lock);
    function();
    pthread_mutex_lock(&lock);
}

static void nap(void)
{
    usleep(100);
}

void call_pause(void)
{
    call_yield_to(nap);
}

static void tear_down(void)
{
    if (!forked)
        state = CUDA_ERROR_DEINITIALIZED;
}

static void in_child(void)
{
    forked = true;
    state = CUDA_ERROR_NOT_INITIALIZED;
}

static void start(void)
{
    atexit(tear_down);
    pthread_atfork(NULL, NULL, in_child);
    state = CUDA_SUCCESS;
}

CUresult cuInit(unsigned Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(!Flags);
    TRY((CUresult)setting("SIM_INIT_CODE", 0));
    pthread_once(&once, start);
    return state;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = setup.version;
    return CUDA_SUCCESS;
}
