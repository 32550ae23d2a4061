/* Another preload that hooks allocation, and prints what it saw. NEIGHBOUR_ASKS says how it finds
 * the original: by RTLD_NEXT, or by the driver's handle. */
#include "scenario.h"

static int allocations, frees;

static void *original(const char *name)
{
    const char *way = getenv("NEIGHBOUR_ASKS");
    bool by_handle = way && !strcmp(way, "handle");
    void *function = dlsym(by_handle ? load("libcuda.so.1", RTLD_NOW) : RTLD_NEXT, name);
    EXPECT(function);
    return function;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    EXPECT(++allocations < 1000);
    return ((__typeof__(&cuMemAlloc))original("cuMemAlloc_v2"))(dptr, bytesize);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    EXPECT(++frees < 1000);
    return ((__typeof__(&cuMemFree))original("cuMemFree_v2"))(dptr);
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    static _Thread_local int depth;
    EXPECT(++depth == 1);
    CUresult result = ((__typeof__(&cuCtxGetCurrent))original("cuCtxGetCurrent"))(pctx);
    depth--;
    return result;
}

__attribute__((destructor)) static void tell(void)
{
    if (allocations)
        printf("neighbour: %d allocations, %d frees\n", allocations, frees);
}
