/* A driver that goes wrong where BROKEN_AT says ("load", or an entry point), as BROKEN_HOW says.
 * With BROKEN_UNDER set, it does so only if LD_PRELOAD holds that text. */
#include <cuda.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static void hang(void)
{
    FILE *file = fopen("hung.new", "w");
    if (!file || fprintf(file, "%d", getpid()) < 0 || fclose(file) || rename("hung.new", "hung"))
        abort();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (;;)
        pause();
}

static CUresult step(const char *name)
{
    const char *how = setting("BROKEN_HOW");
    if (strcmp(setting("BROKEN_AT"), name) != 0 ||
        !strstr(setting("LD_PRELOAD"), setting("BROKEN_UNDER")))
        return CUDA_SUCCESS;
    if (!strcmp(how, "hang"))
        hang();
    if (!strcmp(how, "crash")) {
        fputs("\033[2Jlast words\nand more\n", stderr);
        abort();
    }
    if (!strcmp(how, "exit"))
        _exit(0);
    return (CUresult)strtol(how, NULL, 10);
}

__attribute__((constructor)) static void load(void)
{
    step("load");
}

#define ENTRY(name, parameters, effect) \
    CUresult name parameters            \
    {                                   \
        effect;                         \
        return step(#name);             \
    }

/* clang-format off */
ENTRY(cuInit, (unsigned Flags), (void)Flags)
ENTRY(cuDriverGetVersion, (int *driverVersion), *driverVersion = 12040)
ENTRY(cuDeviceGetCount, (int *count), *count = strcmp(setting("BROKEN_HOW"), "empty") != 0)
ENTRY(cuDeviceGet, (CUdevice *device, int ordinal), *device = ordinal)
ENTRY(cuDeviceGetName, (char *name, int len, CUdevice dev), memset(name, '\033' + dev, len))
ENTRY(cuDeviceTotalMem_v2, (size_t *bytes, CUdevice dev), *bytes = dev)
ENTRY(cuDeviceGetAttribute, (int *pi, CUdevice_attribute attrib, CUdevice dev), *pi = !attrib + dev)
ENTRY(cuDevicePrimaryCtxRetain, (CUcontext *pctx, CUdevice dev), (void)dev; *pctx = NULL)
ENTRY(cuCtxSetCurrent, (CUcontext ctx), (void)ctx)
ENTRY(cuCtxSynchronize, (void), )
ENTRY(cuMemAlloc_v2, (CUdeviceptr *dptr, size_t bytesize), *dptr = bytesize)
ENTRY(cuMemFree_v2, (CUdeviceptr dptr), (void)dptr)
/* clang-format on */
