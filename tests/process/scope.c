/* Built as a front library and as the back one that it links. Neither knows of the driver. */
#include <dlfcn.h>
#include <stddef.h>

#define DEFINE(name)  \
    int name(void);   \
    int name(void)    \
    {                 \
        return LAYER; \
    }

/* An ordinary name, one like an entry point's, a harmless entry point and a hooked one. */
DEFINE(shared)
DEFINE(cuShared)
DEFINE(cuDeviceGetCount)
DEFINE(cuMemGetInfo_v2)

#if LAYER == 2
DEFINE(back_only)
DEFINE(cuBackOnly)
DEFINE(cuMemFree_v2)
DEFINE(cudnnCreate)
#else
int back_only(void);
int (*const keeps_the_link)(void) = back_only;

int cudnnCreate(void);
int cudnnCreate(void)
{
    int (*back)(void) = dlsym(dlopen("libback.so", RTLD_NOW), "cudnnCreate");
    return 10 + back();
}

void *ask(void *handle, const char *name);
void *ask(void *handle, const char *name)
{
    return dlsym(handle, name);
}

void *open_plugin(const char *name);
void *open_plugin(const char *name)
{
    return dlopen(name, RTLD_NOW);
}
#endif
