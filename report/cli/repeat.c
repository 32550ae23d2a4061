#include "cli/repeat.h"

#include "model/finish.h"
#include "policy/hunt_compare.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run_once(struct recording *run, char **command, const struct request *request,
                     const char *output, uint64_t number)
{
    char *kept = *output ? compose("%s/run-%" PRIu64, output, number) : copy("");
    struct workspace workspace;
    bool opened = workspace_open_private(&workspace, kept);
    if (opened) {
        recording_make(run, command, &workspace);
        workspace_close(&workspace);
        model_finish(&run->model, &request->rules);
    }
    free(kept);
    return opened;
}

static bool fails(struct recording *run, const struct request *request)
{
    if (run->status || !run->model.processes.count)
        return true;
    struct gate gate;
    gate_judge(&gate, &run->model, &request->demands, 0);
    bool failed = gate.status;
    gate_free(&gate);
    return failed;
}

/* By a signal, which may have come between two runs, or as a shell reports one. A test that merely
 * fails is worth a second run, to find where it went wrong. */
static bool was_stopped(int *status)
{
    static const int stoppers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; !*status && i < LENGTH(stoppers); i++) {
        if (sigismember(&pending, stoppers[i]))
            *status = W_EXITCODE(0, stoppers[i]);
    }
    return WIFSIGNALED(*status) || WEXITSTATUS(*status) > 128;
}

bool repeat_runs(struct recording *shown, char **command, const struct request *request,
                 const char *output, uint64_t runs)
{
    off_t input = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (!run_once(shown, command, request, output, 1))
        return false;
    if (was_stopped(&shown->status) || !shown->model.processes.count)
        return true;

    bool first_fails = fails(shown, request), done = false;
    for (uint64_t number = 2; number <= runs && !done; number++) {
        struct recording later = {0};
        if (input >= 0)
            lseek(STDIN_FILENO, input, SEEK_SET);
        if (!run_once(&later, command, request, output, number))
            return false;
        hunt_compare(&shown->model, &later.model, &request->rules);
        bool differs = shown->model.hunt.bugs.count;
        bool swaps = !differs && !first_fails && fails(&later, request);
        if (!shown->status)
            shown->status = later.status;
        done = was_stopped(&shown->status) || shown->status || differs || swaps;
        if (swaps) {
            struct recording first = *shown;
            later.status = first.status;
            later.model.hunt.comparison = first.model.hunt.comparison;
            *shown = later;
            later = first;
        }
        if (done)
            PUSH(shown->model.notes, compose("stopped after run %" PRIu64 " of %" PRIu64
                                             "; this report is of run %" PRIu64,
                                             number, runs, swaps ? number : 1));
        recording_free(&later);
    }
    return true;
}
