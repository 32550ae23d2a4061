/* A libcuda.so.1 that only passes calls on to a second library, which it asks by handle. With
 * PARTIAL it defines two entry points, and leaves the rest to that library, which it links. */
#include <dlfcn.h>
#include <stdint.h>

typedef uintptr_t w;
#define PARAMETERS w a, w b, w c, w d, w e, w f, w g, w h, w i, w j, w k, w l

static int forward(const char *name, const w *v)
{
    int (*back)(PARAMETERS) = dlsym(dlopen("libsimback.so", RTLD_NOW), name);
    return back(v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10], v[11]);
}

#define ROW(identifier, name, ...)                                       \
    int identifier(PARAMETERS) __asm__(name);                            \
    int identifier(PARAMETERS)                                           \
    {                                                                    \
        return forward(name, (w[]){a, b, c, d, e, f, g, h, i, j, k, l}); \
    }

#ifdef PARTIAL
ROW(allocate, "cuMemAlloc_v2", NULL, 0)
ROW(release, "cuMemFree_v2", NULL, 0)
#else
#include "../sim/queries.def"
#include "driver/hooks.def"
#include "driver/passthrough.def"
#endif
