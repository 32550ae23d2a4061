#include "cli/environment.h"

#include "base/complain.h"
#include "model/suppressions.h"
#include "run/preload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool environment_read(struct options *options)
{
    bool valid = true;
    char problem[384];
    options_init(options);
    for (char **entry = environ; *entry; entry++) {
        if (!options_apply(options, *entry, problem, sizeof problem)) {
            complain("%s", problem);
            valid = false;
        }
    }
    return valid;
}

static bool make_absolute(const char *variable, const char *path)
{
    if (!*path || *path == '/')
        return true;
    char *directory = getcwd(NULL, 0);
    if (!directory) {
        complain("%s is relative, and the current directory is unknown: %s", path, strerror(errno));
        return false;
    }
    char *absolute = compose("%s/%s", strcmp(directory, "/") ? directory : "", path);
    setenv(variable, absolute, true);
    free(absolute);
    free(directory);
    return true;
}

bool environment_prepare(struct options *options)
{
    if (!environment_read(options))
        return false;
    struct suppressions rules;
    bool valid = suppressions_require(&rules, options->suppressions);
    suppressions_free(&rules);

    bool to_file = strcmp(options->report, "stderr") != 0 && strcmp(options->report, "none") != 0;
    return valid && make_absolute("GPUSHIM_OUTPUT", options->output) &&
           make_absolute("GPUSHIM_SUPPRESSIONS", options->suppressions) &&
           make_absolute("GPUSHIM_REPORT", to_file ? options->report : "") &&
           environment_read(options) && preload_library();
}
