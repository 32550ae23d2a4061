#include "tap.h"

#include <dlfcn.h>

tap_listener *_Atomic tap;

typedef uintptr_t w;
#define PARAMETERS w a, w b, w c, w d, w e, w f, w g, w h, w i, w j, w k

#define TAP(name)                                                \
    int name(PARAMETERS);                                        \
    int name(PARAMETERS)                                         \
    {                                                            \
        const w arguments[] = {a, b, c, d, e, f, g, h, i, j, k}; \
        int (*next)(PARAMETERS) = dlsym(RTLD_NEXT, #name);       \
        if (tap)                                                 \
            tap(TAP_BEFORE, #name, arguments);                   \
        int result = next(a, b, c, d, e, f, g, h, i, j, k);      \
        if (tap)                                                 \
            tap(TAP_AFTER, #name, arguments);                    \
        return result;                                           \
    }

TAP(cuCtxRecordEvent)
TAP(cuCtxSynchronize)
TAP(cuDeviceGetCount)
TAP(cuDevicePrimaryCtxReset_v2)
TAP(cuEventQuery)
TAP(cuStreamQuery)
TAP(cuEventSynchronize)
TAP(cuLaunchKernel)
TAP(cuMemAlloc_v2)
TAP(cuMemcpyDtoH_v2)
TAP(cuMemsetD32Async)
TAP(cuMemsetD8Async)
