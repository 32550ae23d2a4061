/* Only one CUPTI can attach to the driver, so the program's own is the only choice if it has one.
 * Otherwise the first that can be used is taken from the loader's path, from beside the program's
 * CUDA libraries, or from the toolkit. */
#include "cupti/load.h"

#include "base/hints.h"
#include "base/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cupti cupti;

struct search {
    int driver_version;
    char *problem;
    size_t room;
};

/* A CUPTI needs a driver of its own major version, or a later one. */
static const struct {
    const char *name;
    int least_driver;
} files[] = {
    {"libcupti.so.13", 13000},
    {"libcupti.so.12", 12000},
    {"libcupti.so.11.8", 11000},
    {"libcupti.so", 0},
};

static const char *const from_library[] = {"", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/"};
static const char *const from_toolkit[] = {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"};

/* Returns the name of a function that the library lacks, or NULL. */
static const char *bind_functions(void *library)
{
#define BIND(name, ...)                                       \
    if (!(cupti.name = loader_dlsym(library, "cupti" #name))) \
        return "cupti" #name;
    CUPTI_FUNCTIONS(BIND)
#undef BIND
    return NULL;
}

/* One that is refused stays loaded all the same: CUPTI is not made to be unloaded. */
static bool try_file(const struct search *search, const char *path)
{
    void *library = loader_dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return false;
    uint32_t version = 0;
    const char *lacking = bind_functions(library);
    if (lacking)
        snprintf(search->problem, search->room, "%.150s has no %s", path, lacking);
    else if (cupti.GetVersion(&version) != CUPTI_OK || !cupti_abi_covers(version))
        snprintf(search->problem, search->room,
                 "%.150s is CUPTI version %u, whose records gpushim cannot read", path, version);
    else
        return true;
    return false;
}

static bool try_directory(const struct search *search, const char *base, const char *relative)
{
    for (size_t i = 0; i < LENGTH(files); i++) {
        char path[PATH_MAX];
        if (search->driver_version >= files[i].least_driver &&
            snprintf(path, sizeof path, "%s%s%s", base, relative, files[i].name) < PATH_MAX &&
            try_file(search, path))
            return true;
    }
    return false;
}

struct cursor {
    bool (*wanted)(const char *file);
    unsigned passed, to_pass;
    char path[PATH_MAX];
};

static int stop_at_wanted(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct cursor *cursor = data;
    const char *slash = strrchr(module->dlpi_name, '/');
    if (!slash || !cursor->wanted(slash + 1) || cursor->passed++ < cursor->to_pass)
        return 0;
    snprintf(cursor->path, sizeof cursor->path, "%s", module->dlpi_name);
    return 1;
}

/* One walk for each, because nothing may be loaded during a walk. */
static bool next_module(struct cursor *cursor)
{
    cursor->passed = 0;
    loader_walk(stop_at_wanted, cursor);
    return cursor->passed > cursor->to_pass++;
}

/* Wheels that bring their own copy put a hash in its name. */
static bool is_cupti(const char *file)
{
    return !strncmp(file, "libcupti.", strlen("libcupti.")) ||
           !strncmp(file, "libcupti-", strlen("libcupti-"));
}

static bool is_toolkit_library(const char *file)
{
    static const char *const starts[] = {"libcudart", "libcublas",   "libcufft",
                                         "libcurand", "libcusparse", "libnvrtc"};
    for (size_t i = 0; i < LENGTH(starts); i++) {
        if (!strncmp(file, starts[i], strlen(starts[i])))
            return true;
    }
    return false;
}

static bool find(const struct search *search)
{
    struct cursor cursor = {.wanted = is_cupti};
    if (next_module(&cursor))
        return try_file(search, cursor.path);
    if (try_directory(search, "", ""))
        return true;

    for (cursor = (struct cursor){.wanted = is_toolkit_library}; next_module(&cursor);) {
        char *slash = strrchr(cursor.path, '/');
        for (size_t i = 0; slash && i < LENGTH(from_library); i++) {
            slash[1] = '\0';
            if (try_directory(search, cursor.path, from_library[i]))
                return true;
        }
    }

    const char *toolkit = secure_getenv("CUDA_HOME");
    for (size_t i = 0; i < LENGTH(from_toolkit); i++) {
        if (try_directory(search, toolkit && *toolkit ? toolkit : "/usr/local/cuda",
                          from_toolkit[i]))
            return true;
    }
    return false;
}

bool cupti_load(int driver_version, char *problem, size_t room)
{
    snprintf(problem, room,
             "CUPTI was not found: put libcupti's directory on LD_LIBRARY_PATH, or "
             "set CUDA_HOME");
    bool found = find(&(struct search){driver_version, problem, room});
    dlerror();
    return found;
}
