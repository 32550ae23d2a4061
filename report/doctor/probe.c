/* The few driver calls are declared here, as they have been since CUDA 7, so that the tool builds
 * without cuda.h. */
#include "doctor/probe.h"

#include "base/complain.h"
#include "base/util.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 2 << 20,
};

typedef int cuInit(unsigned flags);
typedef int cuDriverGetVersion(int *version);
typedef int cuGetErrorName(int code, const char **name);
typedef int cuDeviceGetCount(int *count);
typedef int cuDeviceGet(int *device, int ordinal);
typedef int cuDeviceGetName(char *name, int size, int device);
typedef int cuDeviceTotalMem_v2(size_t *bytes, int device);
typedef int cuDevicePrimaryCtxRetain(void **context, int device);
typedef int cuCtxSetCurrent(void *context);
typedef int cuCtxSynchronize(void);
typedef int cuMemAlloc_v2(unsigned long long *address, size_t bytes);
typedef int cuMemFree_v2(unsigned long long address);

#define SET_TEXT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)
#define CALL(name, ...) require(((name *)begin_call(#name))(__VA_ARGS__))

static struct probe *probe;
static void *driver;

/* The probe always ends with _exit, since the driver's exit handlers can hang too. */
static __attribute__((noreturn)) void fail(const char *why)
{
    SET_TEXT(probe->failure, "%s", why ? why : "no reason was given");
    _exit(0);
}

static void *begin_call(const char *name)
{
    SET_TEXT(probe->step, "%s", name);
    void *function = dlsym(driver, name);
    if (!function)
        fail("the driver does not have it");
    return function;
}

static void require(int code)
{
    if (!code)
        return;
    probe->code = code;
    const char *name = NULL;
    cuGetErrorName *get_name = (cuGetErrorName *)dlsym(driver, "cuGetErrorName");
    if (get_name && !get_name(code, &name) && name)
        SET_TEXT(probe->failure, "error %d, %s", code, name);
    else
        SET_TEXT(probe->failure, "error %d", code);
    _exit(0);
}

static void find_library(void)
{
    SET_TEXT(probe->step, "loading the library");
    /* The loader gives no reason for skipping a preload, so ask it again. */
    if (!dlopen(probe->library, RTLD_NOW | RTLD_NOLOAD))
        fail(dlopen(probe->library, RTLD_NOW) ? "LD_PRELOAD was ignored" : dlerror());
    probe->library_loaded = true;

    char *real = realpath(probe->library, NULL);
    const char *path = real ? real : probe->library;
    char *unwinder = compose("%.*slibgpushim-unwind.so", (int)(base_name(path) - path), path);
    if (!dlopen(unwinder, RTLD_NOW))
        SET_TEXT(probe->no_unwinder, "%s", dlerror());
    free(unwinder);
    free(real);
}

static void load_driver(void)
{
    SET_TEXT(probe->step, "loading libcuda.so.1");
    struct link_map *map;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || dlinfo(driver, RTLD_DI_LINKMAP, &map))
        fail(dlerror());
    /* The file's real name ends with the driver's release. */
    if (!realpath(map->l_name, probe->driver))
        SET_TEXT(probe->driver, "%s", map->l_name);
    probe->has_context_events =
        dlsym(driver, "cuCtxRecordEvent") && dlsym(driver, "cuCtxWaitEvent");
    CALL(cuDriverGetVersion, &probe->version);
    CALL(cuInit, 0);
}

static void list_devices(void)
{
    int count = 0;
    CALL(cuDeviceGetCount, &count);
    if (count <= 0)
        fail("there is no device");
    for (int i = 0, device; i < count && i < PROBE_MAX_DEVICES; i++) {
        struct probe_device *found = &probe->devices[i];
        CALL(cuDeviceGet, &device, i);
        CALL(cuDeviceGetName, found->name, sizeof found->name, device);
        CALL(cuDeviceTotalMem_v2, &found->bytes, device);
        probe->device_count = i + 1;
    }
}

static void use_first_device(void)
{
    int device;
    void *context;
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    for (int i = 0; i < PROBE_ALLOCATIONS; i++) {
        unsigned long long address;
        CALL(cuMemAlloc_v2, &address, BLOCK_BYTES);
        CALL(cuMemFree_v2, address);
    }
    require(((cuCtxSynchronize *)begin_call("cuCtxSynchronize"))());
}

void probe_run(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) || status.st_size != sizeof *probe ||
        (probe = mmap(NULL, sizeof *probe, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0)) ==
            MAP_FAILED)
        _exit(complain(PROBE_COMMAND " is only for 'gpushim doctor' to run"));
    if (*probe->library)
        find_library();
    if (!probe->skip_driver) {
        load_driver();
        list_devices();
        use_first_device();
    }
    probe->finished = true;
    _exit(0);
}
