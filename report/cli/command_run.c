#include "base/complain.h"
#include "base/destination.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/reporter.h"
#include "model/finish.h"
#include "model/merge.h"
#include "run/child.h"
#include "run/framework_pools.h"
#include "run/orphans.h"
#include "symbols/saved.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_report(struct model *model, const struct options *options)
{
    struct suppressions rules;
    suppressions_load(&rules, options->suppressions);
    rules.uncounted_kinds = options->uncounted_kinds;
    model_finish(model, &rules);
    char *kept = run_dir_kept_name(options->output);
    int fd = destination_of_report(options->report, model->processes.items[0].pid, O_APPEND);
    struct view view = {.captures = kept};
    if (!format_write(&format_text, fd, model, view) && fd != STDERR_FILENO) {
        int error = errno;
        format_write(&format_text, STDERR_FILENO, model, view);
        complain("cannot write to %s: %s", options->report, strerror(error));
    }
    if (fd != STDERR_FILENO)
        close(fd);
    free(kept);
    model_free(model);
    *model = (struct model){0};
    suppressions_free(&rules);
}

/* A process that is still running will report for itself. In a shared directory it may also be
 * another run's, as may any process of another host. */
static bool ended_unreported(const struct run_dir *dir, const struct capture_header *header)
{
    return header->state != CAPTURE_EXITED && (dir->temporary || run_dir_has_ended(header));
}

/* Prints the reports of processes that ended without one. Returns whether any process may have used
 * CUDA. */
static bool report_crashes(const struct run_dir *dir, const struct options *options)
{
    strings paths = {0};
    struct model model = {0};
    struct module *modules = NULL;
    bool used_cuda = !dir->path || !capture_list(dir->path, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct capture capture;
        char *problem = capture_open(&capture, paths.items[i]);
        bool ours = problem ? dir->temporary : run_dir_owns(dir, capture.header);
        used_cuda |= ours;
        char *stray = ours && !problem ? model_explain_stray(&capture) : NULL;
        if (stray)
            complain("%s", stray);
        else if (ours && problem)
            complain("a process left no usable record: %s", problem);
        else if (ours && ended_unreported(dir, capture.header) &&
                 strcmp(options->report, "none") != 0)
            model_add(&model, &capture);
        if (ours && !problem && !dir->temporary && run_dir_has_ended(capture.header))
            saved_write(paths.items[i], &capture, &modules);
        free(stray);
        free(problem);
        capture_free(&capture);
        if (model.processes.count && (i + 1 == paths.count || strstr(options->report, "%p")))
            write_report(&model, options);
    }
    modules_free(&modules);
    strings_free(&paths);
    return used_cuda;
}

static void complain_of_no_cuda(const char *program)
{
    complain("saw no CUDA call from %s, so nothing was checked", program);
}

/* Both return the command's wait status. */
static int run_plainly(char **command, const struct options *options)
{
    struct run_dir dir;
    int status;
    run_dir_open(&dir, options->output);
    int error = errno;
    if (dir.path)
        setenv("GPUSHIM_OUTPUT", dir.path, true);
    if (child_run(command, &status) && !report_crashes(&dir, options))
        complain_of_no_cuda(*command);
    if (!dir.path && *options->output)
        complain("cannot keep captures in %s: %s", options->output, strerror(error));
    run_dir_close(&dir);
    return status;
}

/* The processes print their own reports as ever. The files get one report on all of them. */
static int run_to_files(const struct arguments *arguments, const struct options *options)
{
    struct reporter reporter;
    struct run_dir dir;
    struct recording run = {.status = W_EXITCODE(STATUS_REFUSED, 0)};
    if (reporter_open(&reporter, arguments, options) &&
        run_dir_open_private(&dir, options->output)) {
        orphans_adopt();
        if (recording_make(&run, arguments->operands, &dir) && !report_crashes(&dir, options))
            complain_of_no_cuda(*arguments->operands);
        run.captures_stranded = !run_dir_close(&dir);
        model_finish(&run.model, &reporter.rules);
        reporter_write_run(&reporter, &run);
    }
    recording_free(&run);
    reporter_close(&reporter);
    return run.status;
}

int command_run(const struct arguments *arguments)
{
    struct options options;
    if (!*arguments->operands)
        return complain("run needs a command: gpushim run -- ./app");
    if (!environment_prepare(&options))
        return STATUS_REFUSED;

    struct run_dir python;
    int status = W_EXITCODE(STATUS_REFUSED, 0);
    child_hold_signals();
    run_dir_open(&python, "");
    if (framework_pools_prepare(python.path, arguments->no_framework_pools))
        status = arguments->outputs.count ? run_to_files(arguments, &options)
                                          : run_plainly(arguments->operands, &options);
    run_dir_close(&python);
    return child_exit_like(status);
}
