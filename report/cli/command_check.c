/* The processes only record. They are judged once, all together, when the command has ended. */
#include "base/complain.h"
#include "base/destination.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/repeat.h"
#include "model/finish.h"
#include "run/child.h"
#include "run/framework_pools.h"
#include "run/orphans.h"
#include "wording/verdict.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Prints the text where GPUSHIM_REPORT says, or on stderr if that fails. The verdict always goes to
 * stderr, which is what a CI log shows. */
static void print_report(struct reporter *reporter, const struct model *model, const char *report)
{
    bool is_printed = !strcmp(report, "none");
    if (!is_printed && strcmp(report, "stderr") != 0) {
        int fd = destination_of_report(report, getpid(), O_TRUNC);
        if (fd != STDERR_FILENO) {
            is_printed = format_write(&format_text, fd, model, reporter->view);
            if (!is_printed)
                complain("cannot write to %s: %s", report, strerror(errno));
            close(fd);
        }
        if (!is_printed)
            reporter_add_unwritten(reporter, report);
    }
    if (!is_printed) {
        format_write(&format_text, STDERR_FILENO, model, reporter->view);
        return;
    }
    struct typesetter ts;
    const char *colour;
    typeset_open(&ts, stderr, model, &reporter->view);
    complain("%s", verdict_line(&ts, &colour));
    typeset_close(&ts);
}

/* Leaves the model finished. Complains if the command could not be recorded. */
static bool record(struct recording *run, const struct reporter *reporter, const char *output)
{
    const struct arguments *arguments = reporter->arguments;
    struct run_dir dir;
    child_hold_signals();
    if (!run_dir_open_private(&dir, output))
        return false;
    setenv("GPUSHIM_REPORT", "none", true);
    unsetenv("GPUSHIM_LEAK_EXITCODE");
    if (arguments->demands.per_test)
        setenv(CAPTURE_PER_TEST_VARIABLE, "1", true);
    else
        unsetenv(CAPTURE_PER_TEST_VARIABLE);
    orphans_adopt();
    bool ran = framework_pools_prepare(dir.path, arguments->no_framework_pools);
    if (ran && arguments->repeat) {
        setenv("GPUSHIM_CHECK", "digest", true);
        ran = repeat_runs(run, reporter, output);
    } else if (ran) {
        recording_make(run, arguments->operands, &dir);
        model_finish(&run->model, &reporter->rules);
    }
    run->captures_stranded |= !run_dir_close(&dir);
    return ran;
}

int command_check(const struct arguments *arguments)
{
    struct options options;
    if (!*arguments->operands)
        return complain("check needs a command: gpushim check -- ./app");
    if (!environment_prepare(&options))
        return STATUS_REFUSED;
    if (arguments->repeat && options.check == CHECK_GUARD)
        return complain("--repeat compares digests, so it cannot go with GPUSHIM_CHECK=guard");

    struct reporter reporter;
    struct recording run = {0};
    int status = STATUS_REFUSED;
    if (reporter_open(&reporter, arguments, &options) && record(&run, &reporter, options.output)) {
        reporter.view.checking = true;
        reporter_write_run(&reporter, &run);
        print_report(&reporter, &run.model, options.report);
        if (reporter.gate.status || !reporter.unwritten)
            status = reporter.gate.status;
    }
    recording_free(&run);
    reporter_close(&reporter);
    return run.status ? child_exit_like(run.status) : status;
}
