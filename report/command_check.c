/* The gate for CI. The processes only record; the verdict is given once, over all of them. */
#include "child.h"
#include "command.h"
#include "destination.h"
#include "frameworks.h"
#include "orphans.h"
#include "printable.h"
#include "request.h"
#include "saved.h"
#include "verdict.h"
#include "workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void print_usage(void)
{
    fputs("Usage: gpushim check [FLAG...] -- COMMAND [ARGUMENT...]\n"
          "\n"
          "Runs COMMAND and all its children under the library, and gives one verdict. Exits as\n"
          "COMMAND does if that fails; else 23 for a leak, a bad free or a broken budget; else 24\n"
          "if nothing or not all was seen; else 0.\n"
          "\n",
          stdout);
    request_print_flags();
    fputs("  --no-framework-pools       Turn off the pools of PyTorch, CuPy, JAX and TensorFlow\n"
          "\n"
          "The library's options, as for 'gpushim run':\n",
          stdout);
    launch_print_flags("leak-exitcode");
}

static int parse_flags(int argc, char **argv, const struct option *flags, struct request *request,
                       bool *stop_pools)
{
    for (int flag; (flag = getopt_long(argc, argv, "+:o:h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_usage();
            return 0;
        }
        if (flag == 'p')
            *stop_pools = true;
        else if (flag < LAUNCH_FIRST_FLAG ? !request_take_flag(request, flag, argv)
                                          : !launch_take_flag(flag))
            return STATUS_REFUSED;
    }
    if (request->format && !request->outputs.count)
        PUSH(request->outputs, "-");
    return optind < argc ? PROCEED : complain("check needs a command: gpushim check -- ./app");
}

static void load(struct model *model, const struct workspace *workspace)
{
    strings paths = {0};
    if (!capture_list(workspace->path, &paths))
        PUSH(model->incomplete_reasons,
             printable_take(compose("cannot read %s: %s", workspace->path, strerror(errno))));
    for (size_t i = 0; i < paths.count; i++) {
        struct capture capture;
        char *problem = capture_open(&capture, paths.items[i]);
        if (problem)
            PUSH(model->incomplete_reasons,
                 printable_take(compose("a process left no usable record: %s", problem)));
        else
            model_add(model, &capture);
        if (!problem && workspace->heir && workspace_has_ended(capture.header))
            saved_write(paths.items[i], &capture, &model->modules);
        free(problem);
        capture_free(&capture);
    }
    strings_free(&paths);
}

/* Wherever the report goes, the log gets the verdict. */
static void print_report(const struct model *model, const struct view *view, const char *report)
{
    int fd = strcmp(report, "none") ? destination_of_report(report, getpid(), O_TRUNC) : -1;
    if (fd >= 0)
        format_write(&format_text, fd, model, *view);
    if (fd == STDERR_FILENO)
        return;
    if (fd >= 0)
        close(fd);
    struct page page;
    const char *colour;
    page_open(&page, stderr, model, view);
    complain("%s", verdict_line(&page, &colour));
    page_close(&page);
}

/* Returns the exit status, unless the command failed: then it sets that wait status. */
static int check(char **command, struct request *request, const struct options *options,
                 const struct workspace *workspace, int *command_status)
{
    struct model model = {0};
    setenv("GPUSHIM_OUTPUT", workspace->path, true);
    setenv("GPUSHIM_REPORT", "none", true);
    unsetenv("GPUSHIM_LEAK_EXITCODE");
    orphans_adopt();
    child_run(command, command_status);
    char *running = orphans_await();
    if (running)
        PUSH(model.notes, running);
    load(&model, workspace);

    char *kept = workspace_is_kept(options->output) ? printable_word(options->output) : NULL;
    request->view.captures = kept;
    request->view.checking = true;
    request_judge(request, &model, *command_status);
    bool written = request_write(request, &model);
    print_report(&model, &request->view, options->report);
    free(kept);
    model_free(&model);
    return request->gate.status || written ? request->gate.status : STATUS_REFUSED;
}

static int launch(char **command, struct request *request, bool stop_pools, int *command_status)
{
    struct options options;
    struct workspace workspace;
    if (!launch_prepare(&options) || !request_prepare(request, options.suppressions))
        return STATUS_REFUSED;
    child_hold_signals();
    if (!workspace_open_private(&workspace, options.output))
        return STATUS_REFUSED;
    int status = STATUS_REFUSED;
    if (!stop_pools || frameworks_stop_pools(workspace.path))
        status = check(command, request, &options, &workspace, command_status);
    workspace_close(&workspace);
    return status;
}

static int run(int argc, char **argv)
{
    flag_list flags = {0};
    PUSH(flags, (struct option){"no-framework-pools", no_argument, NULL, 'p'});
    request_add_flags(&flags);
    launch_add_flags(&flags, "leak-exitcode");
    command_end_flags(&flags);

    struct request request;
    bool stop_pools = false;
    int command_status = 0;
    request_init(&request);
    int status = parse_flags(argc, argv, flags.items, &request, &stop_pools);
    if (status == PROCEED)
        status = launch(argv + optind, &request, stop_pools, &command_status);
    free(flags.items);
    request_free(&request);
    return command_status ? child_imitate(command_status) : status;
}

const struct command command_check = {"check",
                                      "Run a program, and fail if it leaks: the gate for CI", run};
