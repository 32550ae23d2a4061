/* cuGetProcAddress: a base name and a version give the newest form that is no newer. */
#include "exports.h"
#include "model.h"

#include <stdio.h>
#include <string.h>

/* Oldest first. A name that is not here has one form. */
static const struct {
    const char *name, *suffix;
    int version;
} forms[] = {
    {"cuMemAlloc", "_v2", 3020},
    {"cuMemAllocHost", "_v2", 3020},
    {"cuMemAllocPitch", "_v2", 3020},
    {"cuMemFree", "_v2", 3020},
    {"cuMemGetInfo", "_v2", 3020},
    {"cuMemcpyDtoH", "_v2", 3020},
    {"cuCtxCreate", "_v2", 3020},
    {"cuCtxCreate", "_v3", 11040},
    {"cuCtxCreate", "_v4", 12050},
    {"cuCtxPopCurrent", "_v2", 4000},
    {"cuCtxPushCurrent", "_v2", 4000},
    {"cuEventDestroy", "_v2", 4000},
    {"cuStreamDestroy", "_v2", 4000},
    {"cuCtxGetDevice", "_v2", 13000},
    {"cuCtxSynchronize", "_v2", 13000},
    {"cuGetProcAddress", "_v2", 12000},
    {"cuMemcpyBatchAsync", "_v2", 13000},
    {"cuMemPrefetchAsync", "_v2", 12020},
    {"cuStreamBeginCapture", "_v2", 10010},
    {"cuDevicePrimaryCtxRelease", "_v2", 11000},
    {"cuDevicePrimaryCtxReset", "_v2", 11000},
};

extern CUresult cuFutureObserve(CUstream stream) __attribute__((weak));

static void *find(const char *base, int version, bool per_thread)
{
    if (!strcmp(base, "cuFutureObserve"))
        return (void *)cuFutureObserve;
    const char *suffix = "";
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (!strcmp(forms[i].name, base) && forms[i].version <= version)
            suffix = forms[i].suffix;
    }
    const char *const endings[] = {"_ptsz", "_ptds", ""};
    void *function = NULL;
    for (size_t i = per_thread ? 0 : 2; !function && i < 3; i++) {
        char name[96];
        snprintf(name, sizeof name, "%s%s%s", base, suffix, endings[i]);
        function = exports_find(name);
    }
    return function;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    REQUIRE(symbol && pfn && cudaVersion <= setup.version);
    *pfn = find(symbol, cudaVersion, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char *symbol, void **pfn, int version, cuuint64_t flags);
CUresult cuGetProcAddress(const char *symbol, void **pfn, int version, cuuint64_t flags)
{
    return cuGetProcAddress_v2(symbol, pfn, version, flags, NULL);
}
