#include "base/complain.h"
#include "base/destination.h"
#include "base/printable.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "format/format.h"
#include "model/finish.h"
#include "model/merge.h"
#include "run/child.h"
#include "run/frameworks.h"
#include "run/workspace.h"
#include "symbols/saved.h"

#include <fcntl.h>
#include <unistd.h>

static void print_usage(void)
{
    fputs(
        "Usage: gpushim run [--fast] [FLAG...] -- COMMAND [ARGUMENT...]\n"
        "\n"
        "Runs COMMAND with libgpushim.so preloaded, and exits as it does. Each process that uses\n"
        "CUDA gets a report, even if it crashes. A flag overrides its variable.\n"
        "\n",
        stdout);
    launch_print_flags(NULL);
}

/* Returns PROCEED or the exit status. */
static int parse_flags(int argc, char **argv, const struct option *flags, struct launch *launch)
{
    for (int flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_usage();
            return 0;
        }
        if (flag < LAUNCH_FIRST_FLAG)
            return command_refuse_flag(flag, argv);
        if (!launch_take_flag(launch, flag))
            return STATUS_REFUSED;
    }
    return optind < argc ? PROCEED : complain("run needs a command: gpushim run -- ./app");
}

static void write_report(struct model *model, const struct options *options)
{
    struct suppressions rules;
    suppressions_load(&rules, options->suppressions);
    model_finish(model, &rules);
    char *kept = workspace_is_kept(options->output) ? printable_word(options->output) : NULL;
    int fd = destination_of_report(options->report, model->processes.items[0].pid, O_APPEND);
    format_write(&format_text, fd, model, (struct view){.captures = kept});
    if (fd != STDERR_FILENO)
        close(fd);
    free(kept);
    model_free(model);
    *model = (struct model){0};
    suppressions_free(&rules);
}

/* A process that is still running will report for itself. In a shared directory it may also be
 * another run's, as may any process of another host. */
static bool ended_unreported(const struct workspace *workspace, const struct capture_header *header)
{
    return header->state != CAPTURE_EXITED && (workspace->temporary || workspace_has_ended(header));
}

/* Reports for the processes that could not. Returns whether any may have used CUDA. */
static bool report_casualties(const struct workspace *workspace, const struct options *options)
{
    strings paths = {0};
    struct model model = {0};
    struct module *modules = NULL;
    bool used_cuda = !workspace->path || !capture_list(workspace->path, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct capture capture;
        char *problem = capture_open(&capture, paths.items[i]);
        bool ours = problem ? workspace->temporary : workspace_owns(workspace, capture.header);
        used_cuda |= ours;
        if (ours && problem)
            complain("a process left no usable record: %s", problem);
        else if (ours && ended_unreported(workspace, capture.header) &&
                 strcmp(options->report, "none") != 0)
            model_add(&model, &capture);
        if (ours && !problem && !workspace->temporary && workspace_has_ended(capture.header))
            saved_write(paths.items[i], &capture, &modules);
        free(problem);
        capture_free(&capture);
        if (model.processes.count && (i + 1 == paths.count || strstr(options->report, "%p")))
            write_report(&model, options);
    }
    modules_free(&modules);
    strings_free(&paths);
    return used_cuda;
}

static int run(int argc, char **argv)
{
    flag_list flags = {0};
    launch_add_flags(&flags, NULL);
    command_end_flags(&flags);
    struct launch launch = {0};
    int status = parse_flags(argc, argv, flags.items, &launch);
    free(flags.items);
    if (status != PROCEED)
        return status;
    struct options options;
    if (!launch_prepare(&options))
        return STATUS_REFUSED;

    struct workspace workspace, modules = {0};
    child_hold_signals();
    if (launch.stop_pools) {
        workspace_open(&modules, "");
        if (!frameworks_stop_pools(modules.path)) {
            workspace_close(&modules);
            return STATUS_REFUSED;
        }
    }
    workspace_open(&workspace, options.output);
    if (workspace.path)
        setenv("GPUSHIM_OUTPUT", workspace.path, true);
    if (child_run(argv + optind, &status) && !report_casualties(&workspace, &options))
        complain("saw no CUDA call from %s, so nothing was checked", argv[optind]);
    workspace_close(&workspace);
    workspace_close(&modules);
    return child_imitate(status);
}

const struct command command_run = {"run", "Run a program under the library", run};
