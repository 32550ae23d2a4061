#include "cli/repeat.h"

#include "model/finish.h"
#include "policy/hunt_compare.h"
#include "run/child.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run_once(struct recording *run, const struct reporter *reporter, const char *output,
                     uint64_t number)
{
    char *kept = *output ? compose("%s/run-%" PRIu64, output, number) : copy("");
    struct run_dir dir;
    bool opened = run_dir_open_private(&dir, kept);
    if (opened) {
        recording_make(run, reporter->arguments->operands, &dir);
        run->captures_stranded = !run_dir_close(&dir);
        model_finish(&run->model, &reporter->rules);
    }
    free(kept);
    return opened;
}

static bool fails(struct recording *run, const struct reporter *reporter)
{
    if (run->status || !run->model.processes.count)
        return true;
    struct gate gate;
    gate_judge(&gate, &run->model, &reporter->demands, 0);
    bool failed = gate.status;
    gate_free(&gate);
    return failed;
}

/* Whether a signal ended the command, as wait or a shell reports it, or has reached us.
 * A command that merely fails is run again, to find where the runs differ. */
static bool was_stopped(int *status)
{
    if (!*status)
        *status = W_EXITCODE(0, child_stop_signal());
    return WIFSIGNALED(*status) || WEXITSTATUS(*status) > 128;
}

bool repeat_runs(struct recording *shown, const struct reporter *reporter, const char *output)
{
    uint64_t runs = reporter->arguments->repeat;
    off_t input = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (!run_once(shown, reporter, output, 1))
        return false;
    if (was_stopped(&shown->status) || !shown->model.processes.count)
        return true;

    bool first_fails = fails(shown, reporter), done = false;
    for (uint64_t number = 2; number <= runs && !done; number++) {
        struct recording later = {0};
        if (input >= 0)
            lseek(STDIN_FILENO, input, SEEK_SET);
        if (!run_once(&later, reporter, output, number))
            return false;
        hunt_compare(&shown->model, &later.model, &reporter->rules);
        bool differs = shown->model.hunt.bugs.count;
        bool shows_later = !differs && !first_fails && fails(&later, reporter);
        later.captures_stranded = shown->captures_stranded |= later.captures_stranded;
        if (!shown->status)
            shown->status = later.status;
        done = was_stopped(&shown->status) || shown->status || differs || shows_later;
        if (shows_later) {
            struct recording first = *shown;
            later.status = first.status;
            later.model.hunt.comparison = first.model.hunt.comparison;
            *shown = later;
            later = first;
        }
        if (done)
            PUSH(shown->model.notes, compose("stopped after run %" PRIu64 " of %" PRIu64
                                             "; this report is of run %" PRIu64,
                                             number, runs, shows_later ? number : 1));
        recording_free(&later);
    }
    return true;
}
