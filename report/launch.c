#include "launch.h"

#include "preload.h"
#include "suppressions.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

void launch_add_flags(flag_list *flags, const char *except)
{
    for (size_t i = 0; i < option_count; i++) {
        if (!except || strcmp(option_rows[i].flag, except) != 0)
            PUSH(*flags, (struct option){option_rows[i].flag, required_argument, NULL,
                                         LAUNCH_FIRST_FLAG + (int)i});
    }
}

void launch_print_flags(const char *except)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (!except || strcmp(row->flag, except) != 0)
            printf("  --%s %s  (%s%s%s)\n      %s\n", row->flag, row->argument, row->variable,
                   *row->initial ? ", default " : "", row->initial, row->help);
    }
}

bool launch_take_flag(int flag)
{
    const struct option_row *row = &option_rows[flag - LAUNCH_FIRST_FLAG];
    const char *value = optarg;
    struct options scratch;
    if (!strcmp(value, "--")) {
        complain("--%s needs a value", row->flag);
        return false;
    }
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
