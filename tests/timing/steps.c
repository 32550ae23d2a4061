/* steps WORD...: takes one step for each word, so that a test can spell out its program. */
#include "cupti/abi.h"
#include "kit.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *profiler;

static void *function(const char *name)
{
    void *address = dlsym(profiler, name);
    EXPECT(address);
    return address;
}

static void launch(void)
{
    for (uint32_t microseconds = 100; microseconds <= 600; microseconds += 250)
        OK(mix(stream_a, 0, 0, 0, 0, microseconds));
}

static void wait_for_gpu(void)
{
    OK(cuCtxSynchronize());
}

static void churn(void)
{
    for (int i = 0; i < 10; i++) {
        CUdeviceptr block = allocate(2 * MIB);
        OK(cuMemsetD8Async(block, 1, 4, stream_a));
        OK(cuMemFree(block));
    }
}

static void copy(void)
{
    CUdeviceptr block = allocate(4);
    word_at(block);
    OK(cuMemFree(block));
}

static void count_devices(void)
{
    int count;
    OK(cuDeviceGetCount(&count));
}

static void reset(void)
{
    OK(cuDevicePrimaryCtxReset(0));
}

static void launch_at_exit(void)
{
    atexit(launch);
}

static void fork_and_exit(void)
{
    int status;
    if (!fork())
        exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
}

static void wait_for_test(void)
{
    puts("waiting");
    fflush(stdout);
    getchar();
}

static void load_profiler(void)
{
    profiler = dlopen(getenv("PROFILER"), RTLD_LAZY);
    EXPECT(profiler);
}

static void subscribe(void)
{
    ((void (*)(bool))function("profiler_start"))(true);
}

static void take_buffers(void)
{
    ((void (*)(bool))function("profiler_start"))(false);
}

static void stop_profiler(void)
{
    ((void (*)(void))function("profiler_stop"))();
}

static void discard(CUcontext unused, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)unused, (void)stream, (void)buffer, (void)size, (void)used;
}

static void lend_nothing(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = NULL;
    *size = *most_records = 0;
}

/* By dlsym, where no redirection reaches. */
static void steal_buffers(void)
{
    int (*take)(cupti_lend *, cupti_take_back *) = function("cuptiActivityRegisterCallbacks");
    take(lend_nothing, discard);
}

static const struct {
    const char *word;
    void (*take)(void);
} steps[] = {
    {"start", kit_start},    {"launch", launch},
    {"sync", wait_for_gpu},  {"churn", churn},
    {"copy", copy},          {"count", count_devices},
    {"reset", reset},        {"launch-at-exit", launch_at_exit},
    {"fork", fork_and_exit}, {"wait", wait_for_test},
    {"load", load_profiler}, {"subscribe", subscribe},
    {"take", take_buffers},  {"steal", steal_buffers},
    {"stop", stop_profiler},
};

int main(int argc, char **argv)
{
    sim.strict_exit = true;
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (step < LENGTH(steps) && strcmp(steps[step].word, argv[i]) != 0)
            step++;
        EXPECT(step < LENGTH(steps));
        steps[step].take();
    }
}
