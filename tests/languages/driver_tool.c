/* Linked into a program whose NVTX may find a tool through the driver. A test says who the user is
 * with FAKE_UID, and what stands for /run with FAKE_RUN. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uid_t geteuid(void)
{
    const char *uid = getenv("FAKE_UID");
    return uid ? (uid_t)strtol(uid, NULL, 10) : getuid();
}

int access(const char *name, int type)
{
    char path[PATH_MAX];
    const char *run = getenv("FAKE_RUN");
    if (run && !strncmp(name, "/run/", strlen("/run/"))) {
        snprintf(path, sizeof path, "%s%s", run, name + strlen("/run"));
        name = path;
    }
    return faccessat(AT_FDCWD, name, type, 0);
}

#if NVTX_LOAD_SEQUENCE_VERSION < 3
/* These headers never ask the driver. Their last resort, a static tool, does it for them. */
static int ask_driver(NvtxGetExportTableFunc_t export_table)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*find)(int kind, NvtxInitializeInjectionNvtxFunc_t *found) =
        dlsym(driver, "cuNvtxGetInjectionInitializer");
    NvtxInitializeInjectionNvtxFunc_t found;
    return find && find(1, &found) == 0 && found(export_table);
}

__attribute__((constructor)) static void link_tool(void)
{
    InitializeInjectionNvtx2_fnptr = ask_driver;
}
#endif
