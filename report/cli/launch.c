#include "cli/launch.h"

#include "base/complain.h"
#include "model/suppressions.h"
#include "run/preload.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FLAG_FAST = LAUNCH_FIRST_FLAG,
    FLAG_STOP_POOLS,
    FIRST_ROW,
};

void launch_add_flags(flag_list *flags, const char *except)
{
    PUSH(*flags, (struct option){"fast", no_argument, NULL, FLAG_FAST});
    PUSH(*flags, (struct option){"no-framework-pools", no_argument, NULL, FLAG_STOP_POOLS});
    for (size_t i = 0; i < option_count; i++) {
        if (!except || strcmp(option_rows[i].flag, except) != 0)
            PUSH(*flags,
                 (struct option){option_rows[i].flag, required_argument, NULL, FIRST_ROW + (int)i});
    }
}

void launch_print_flags(const char *except)
{
    fputs("  --fast\n"
          "      Short for --wait never --fill none\n"
          "  --no-framework-pools\n"
          "      Turn off the pools of PyTorch, CuPy, JAX and TensorFlow\n",
          stdout);
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (!except || strcmp(row->flag, except) != 0)
            printf("  --%s %s  (%s%s%s)\n      %s\n", row->flag, row->argument, row->variable,
                   *row->initial ? ", default " : "", row->initial, row->help);
    }
}

/* --fast gives way to a flag that names the same option, wherever that stands. */
static void imply(const struct launch *launch, const char *flag, const char *value)
{
    for (size_t i = 0; i < option_count; i++) {
        if (!strcmp(option_rows[i].flag, flag) && !(launch->given >> i & 1))
            setenv(option_rows[i].variable, value, true);
    }
}

bool launch_take_flag(struct launch *launch, int flag)
{
    if (flag == FLAG_FAST) {
        imply(launch, "wait", "never");
        imply(launch, "fill", "none");
    }
    launch->stop_pools |= flag == FLAG_STOP_POOLS;
    if (flag < FIRST_ROW)
        return true;

    launch->given |= 1u << (flag - FIRST_ROW);
    const struct option_row *row = &option_rows[flag - FIRST_ROW];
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
