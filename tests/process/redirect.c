/* With forward.c, a preload like Nsight Compute's. Its dlopen gives itself out for the driver, and
 * finds itself by an entry point's address, which an earlier preload may have taken over. */
#include <dlfcn.h>
#include <string.h>

int cuInit(unsigned flags);

void *dlopen(const char *file, int mode)
{
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    Dl_info info;
    if (file && !strcmp(file, "libcuda.so.1") && dlsym(RTLD_DEFAULT, "cuInit") &&
        dladdr((void *)cuInit, &info))
        file = info.dli_fname;
    return next(file, mode);
}
