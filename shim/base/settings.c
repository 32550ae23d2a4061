#include "base/settings.h"

#include "shared/capture_format.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct settings settings;

static void make_absolute(char path[PATH_MAX])
{
    size_t prefix = strlen(settings.directory), length = strlen(path);
    if (!length || *path == '/' || !prefix || prefix + 1 + length >= PATH_MAX)
        return;
    memmove(path + prefix + 1, path, length + 1);
    memcpy(path, settings.directory, prefix);
    path[prefix] = '/';
}

static int launcher_rank(void)
{
    /* Innermost launcher first: torchrun and mpirun are often started by Slurm. */
    const char *const names[] = {getenv("LOCAL_RANK") ? "RANK" : "OMPI_COMM_WORLD_RANK",
                                 "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = getenv(names[i]);
        char *end;
        long rank = text ? strtol(text, &end, 10) : -1;
        if (rank >= 0 && rank <= INT_MAX && end != text && !*end)
            return (int)rank;
    }
    return -1;
}

static void read_options(struct options *options)
{
    enum {
        LAST_LINE = 64,
    };
    size_t used = 0;
    unsigned left_out = 0;
    options_init(options);
    for (char **entry = environ; entry && *entry; entry++) {
        char problem[384];
        if (options_apply(options, *entry, problem, sizeof problem))
            continue;
        size_t room = sizeof settings.problems - LAST_LINE - used;
        size_t length =
            (size_t)snprintf(settings.problems + used, room, "gpushim: %s; ignoring it\n", problem);
        used += length < room ? length : 0;
        left_out += length >= room;
    }
    settings.problems[used] = '\0';
    if (left_out)
        snprintf(settings.problems + used, LAST_LINE,
                 "gpushim: ignoring %u more bad GPUSHIM_ variables\n", left_out);
}

void settings_load(void)
{
    struct options *options = &settings.options;
    read_options(options);
    const char *pool = getenv("GPUSHIM_POOL");
    settings.pool_chosen = pool && *pool;
    settings.under_sanitizer = getenv("NV_SANITIZER_INJECTION_PORT_BASE") != NULL;
    settings.under_ncu = getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") != NULL;
    settings.framework_pools_off = getenv(CAPTURE_POOLS_OFF_VARIABLE) != NULL;
    settings.per_test = getenv(CAPTURE_PER_TEST_VARIABLE) != NULL;
    settings.rank = launcher_rank();

    if (!getcwd(settings.directory, sizeof settings.directory))
        settings.directory[0] = '\0';
    make_absolute(options->output);
    make_absolute(options->suppressions);
    if (strcmp(options->report, "stderr") != 0 && strcmp(options->report, "none") != 0)
        make_absolute(options->report);
}

bool settings_beside_library(const char *relative, char path[PATH_MAX])
{
    Dl_info info;
    char library[PATH_MAX];
    if (!dladdr(&settings, &info) || snprintf(path, PATH_MAX, "%s", info.dli_fname) >= PATH_MAX)
        return false;
    make_absolute(path);
    if (!realpath(path, library))
        return false;
    *strrchr(library, '/') = '\0';
    return snprintf(path, PATH_MAX, "%s/%s", library, relative) < PATH_MAX;
}
