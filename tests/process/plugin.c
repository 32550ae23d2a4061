/* A library that uses CUDA. Its two builds differ only in the name of a function, so that one
 * loaded in the other's place leaves the very same words on the stack. */
#include "plugin.h"

#include "scenario.h"

#define PASTE(prefix, suffix) prefix##suffix
#define NAMED(prefix, suffix) PASTE(prefix, suffix)

static CUdeviceptr kept;

FRAME static void NAMED(inside_plugin_, PLUGIN)(size_t size)
{
    churn(size);
}

void plugin_churn(size_t size)
{
    NAMED(inside_plugin_, PLUGIN)(size);
}

/* Here the two builds have the same instructions, but frames of different sizes. */
void plugin_churn_with_room(size_t size)
{
    char room[PLUGIN * 256];
    explicit_bzero(room, sizeof room); /* read as a return address, it would end the stack */
    NAMED(inside_plugin_, PLUGIN)(size);
}

void plugin_leak(size_t size)
{
    const char *asks = getenv("PLUGIN_ASKS");
    if (!asks) {
        start();
        allocate(size);
        return;
    }
    /* As a CUDA runtime inside the plugin would. */
    bool by_default = !strcmp(asks, "default");
    __typeof__(&cuMemAlloc) found =
        dlsym(by_default ? RTLD_DEFAULT : load("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    CHECK(found(&(CUdeviceptr){0}, size));
}

void plugin_keep(size_t size)
{
    kept = allocate(size);
}

#ifdef IMPORTS_UNKNOWN
CUresult cuFutureObserve(CUstream stream);
CUresult plugin_observe(CUstream stream)
{
    return cuFutureObserve(stream);
}
#endif

#ifdef IMPORTS_CAPTURE
CUresult cuFutureCapture(void);
CUresult (*plugin_capture)(void) = cuFutureCapture;
#endif

__attribute__((constructor)) static void construct(void)
{
    if (!getenv("PLUGIN_ALLOCATES"))
        return;
    start();
    churn(64);
    if (!getenv("PLUGIN_RELEASES"))
        return;
    for (int i = 0; i < 3; i++)
        churn(100 << 20);
    usleep(100000); /* for the library's thread to ask the loader for NVML */
    CHECK(cuDevicePrimaryCtxRelease(0));
}

/* The driver may be gone by now. */
__attribute__((destructor)) static void destruct(void)
{
    if (kept)
        cuMemFree(kept);
}
