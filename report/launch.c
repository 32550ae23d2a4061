#include "launch.h"

#include "command.h"
#include "preload.h"
#include "suppressions.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct option *launch_flags(const struct option *own, size_t own_count)
{
    struct option *flags = allocate(own_count + option_count + 1, sizeof *flags);
    memcpy(flags, own, own_count * sizeof *own);
    for (size_t i = 0; i < option_count; i++)
        flags[own_count + i] = (struct option){option_rows[i].flag, required_argument, NULL,
                                               LAUNCH_FIRST_FLAG + (int)i};
    return flags;
}

void launch_print_flags(void)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        printf("  --%s %s  (%s%s%s)\n      %s\n", row->flag, row->argument, row->variable,
               *row->initial ? ", default " : "", row->initial, row->help);
    }
}

bool launch_set(const struct option_row *row, const char *value)
{
    struct options scratch;
    if (*value && row->parse(&scratch, value))
        return !setenv(row->variable, value, true);
    complain("--%s '%.80s' is not valid: expected %s", row->flag, value, row->expects);
    return false;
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

bool launch_prepare(struct options *options)
{
    if (!command_read_environment(options))
        return false;
    struct suppressions rules;
    bool sound = suppressions_require(&rules, options->suppressions);
    suppressions_free(&rules);

    bool to_file = strcmp(options->report, "stderr") != 0 && strcmp(options->report, "none") != 0;
    return sound && make_absolute("GPUSHIM_OUTPUT", options->output) &&
           make_absolute("GPUSHIM_SUPPRESSIONS", options->suppressions) &&
           make_absolute("GPUSHIM_REPORT", to_file ? options->report : "") &&
           command_read_environment(options) && preload_library();
}
