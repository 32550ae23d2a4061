/* The gate for CI. The processes only record; the verdict is given once, over all of them. */
#include "base/complain.h"
#include "base/destination.h"
#include "cli/command.h"
#include "cli/repeat.h"
#include "format/format.h"
#include "model/finish.h"
#include "run/child.h"
#include "run/frameworks.h"
#include "run/orphans.h"
#include "wording/verdict.h"

#include <fcntl.h>
#include <unistd.h>

struct wishes {
    struct launch launch;
    uint64_t runs; /* 0 without --repeat */
};

static void print_usage(void)
{
    fputs("Usage: gpushim check [FLAG...] -- COMMAND [ARGUMENT...]\n"
          "\n"
          "Runs COMMAND and all its children under the library, and gives one verdict. Exits as\n"
          "COMMAND does if that fails; else 23 for a leak, a bad free, a kernel's fault, a bug\n"
          "hunt's finding or a broken budget; else 24 if not all was seen; else 0.\n"
          "\n",
          stdout);
    request_print_flags();
    fputs("  --repeat N                 Run N times with --check digest, and compare the buffers\n"
          "\n"
          "The library's options, as for 'gpushim run':\n",
          stdout);
    launch_print_flags("leak-exitcode");
}

static int parse_flags(int argc, char **argv, const struct option *flags, struct request *request,
                       struct wishes *wishes)
{
    for (int flag; (flag = getopt_long(argc, argv, "+:o:h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_usage();
            return 0;
        }
        if (flag == 'r'                ? !command_parse_count("repeat", optarg, 2, &wishes->runs)
            : flag < LAUNCH_FIRST_FLAG ? !request_take_flag(request, flag, argv)
                                       : !launch_take_flag(&wishes->launch, flag))
            return STATUS_REFUSED;
    }
    if (request->format && !request->outputs.count)
        PUSH(request->outputs, "-");
    return optind < argc ? PROCEED : complain("check needs a command: gpushim check -- ./app");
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
    struct typesetter ts;
    const char *colour;
    typeset_open(&ts, stderr, model, view);
    complain("%s", verdict_line(&ts, &colour));
    typeset_close(&ts);
}

static int judge(struct recording *run, struct request *request, const char *report)
{
    request->view.captures = run->captures;
    request->view.checking = true;
    request_judge(request, &run->model, run->status);
    bool written = request_write(request, &run->model);
    print_report(&run->model, &request->view, report);
    return request->gate.status || written ? request->gate.status : STATUS_REFUSED;
}

/* Returns the exit status, unless the command failed: then it sets that wait status. */
static int launch(char **command, struct request *request, struct wishes wishes,
                  int *command_status)
{
    struct options options;
    struct workspace workspace;
    if (!launch_prepare(&options) || !request_prepare(request, options.suppressions))
        return STATUS_REFUSED;
    if (wishes.runs && options.check == CHECK_GUARD)
        return complain("--repeat compares digests, so it cannot go with GPUSHIM_CHECK=guard");
    if (wishes.runs)
        setenv("GPUSHIM_CHECK", "digest", true);
    child_hold_signals();
    if (!workspace_open_private(&workspace, options.output))
        return STATUS_REFUSED;

    orphans_adopt();
    struct recording run = {0};
    bool ran = !wishes.launch.stop_pools || frameworks_stop_pools(workspace.path);
    if (ran && wishes.runs) {
        ran = repeat_runs(&run, command, request, options.output, wishes.runs);
    } else if (ran) {
        recording_make(&run, command, &workspace);
        model_finish(&run.model, &request->rules);
    }
    int status = ran ? judge(&run, request, options.report) : STATUS_REFUSED;
    *command_status = run.status;
    recording_free(&run);
    workspace_close(&workspace);
    return status;
}

static int run(int argc, char **argv)
{
    flag_list flags = {0};
    PUSH(flags, (struct option){"repeat", required_argument, NULL, 'r'});
    request_add_flags(&flags);
    launch_add_flags(&flags, "leak-exitcode");
    command_end_flags(&flags);

    struct request request;
    struct wishes wishes = {0};
    int command_status = 0;
    request_init(&request);
    int status = parse_flags(argc, argv, flags.items, &request, &wishes);
    if (status == PROCEED)
        status = launch(argv + optind, &request, wishes, &command_status);
    free(flags.items);
    request_free(&request);
    return command_status ? child_imitate(command_status) : status;
}

const struct command command_check = {"check",
                                      "Run a program, and fail if it leaks: the gate for CI", run};
