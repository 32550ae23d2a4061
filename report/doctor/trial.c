#include "doctor/trial.h"

#include "base/complain.h"
#include "run/run_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

enum {
    POLLS_PER_SECOND = 100
};

/* The probe inherits no standard stream: if it hung in the kernel, it would keep our caller's pipe
 * open for ever. */
static pid_t start(int answers, int output, const sigset_t *mask)
{
    pid_t child = fork();
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    sigprocmask(SIG_SETMASK, mask, NULL);
    /* If a standard stream was closed, these may be below 3, where dup2 would overwrite them. */
    answers = fcntl(answers, F_DUPFD_CLOEXEC, 3);
    output = fcntl(output, F_DUPFD_CLOEXEC, 3);
    dup2(answers, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl("/proc/self/exe", "gpushim", PROBE_COMMAND, NULL);
    _exit(complain("cannot run /proc/self/exe: %s", strerror(errno)));
}

/* The signals that would end us. They are blocked until the temporary directory is removed. */
static sigset_t interruptions(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        struct sigaction action;
        if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    }
    return set;
}

/* Returns false if the child still runs. An interruption ends the wait, and stays pending. */
static bool await(pid_t child, unsigned seconds, const sigset_t *held, int *status)
{
    for (unsigned poll = 0; poll < seconds * POLLS_PER_SECOND; poll++) {
        if (waitpid(child, status, WNOHANG))
            return true;
        int number = sigtimedwait(held, NULL, &(struct timespec){0, 1000000000 / POLLS_PER_SECOND});
        if (number > 0) {
            raise(number);
            break;
        }
    }
    return false;
}

/* Even SIGKILL does not end a process that is stuck in the kernel's driver, so the wait is short.
 */
static void kill_probe(pid_t child)
{
    sigset_t none;
    sigemptyset(&none);
    kill(child, SIGKILL);
    await(child, 2, &none, NULL);
}

/* A crashing driver may have overwritten the answers, so bound every string and count. */
static void read_answers(struct probe *probe, int answers)
{
    if (pread(answers, probe, sizeof *probe, 0) != sizeof *probe)
        probe->finished = false;
    TERMINATE(probe->library);
    TERMINATE(probe->step);
    TERMINATE(probe->failure);
    TERMINATE(probe->no_unwinder);
    TERMINATE(probe->driver);
    if (probe->device_count < 0 || probe->device_count > PROBE_MAX_DEVICES)
        probe->device_count = 0;
    for (int i = 0; i < probe->device_count; i++)
        TERMINATE(probe->devices[i].name);
}

static char *describe_end(const struct trial *trial, int status, unsigned seconds, int output)
{
    const char *step = *trial->probe.step ? trial->probe.step : "starting a process";
    if (trial->timed_out)
        return compose("%s did not finish within %u s", step, seconds);
    if (*trial->probe.failure)
        return compose("%s failed: %s", step, trial->probe.failure);

    char said[200] = "";
    if (pread(output, said, sizeof said - 1, 0) > 0)
        said[strcspn(said, "\n")] = '\0';
    const char *lead = *said ? ", after printing: " : "";
    if (WIFSIGNALED(status))
        return compose("%s crashed (%s)%s%s", step, strsignal(WTERMSIG(status)), lead, said);
    return compose("%s ended the process with status %d%s%s", step, WEXITSTATUS(status), lead,
                   said);
}

static void run_probe(struct trial *trial, unsigned seconds, const sigset_t *held,
                      const sigset_t *mask)
{
    int answers = memfd_create("answers", MFD_CLOEXEC),
        output = memfd_create("output", MFD_CLOEXEC);
    pid_t child = -1;
    if (answers >= 0 && output >= 0 &&
        write(answers, &trial->probe, sizeof trial->probe) == sizeof trial->probe)
        child = start(answers, output, mask);
    if (child < 0) {
        trial->failure = compose("starting a process failed: %s", strerror(errno));
    } else {
        int status = 0;
        bool ended = await(child, seconds, held, &status);
        if (!ended)
            kill_probe(child);
        read_answers(&trial->probe, answers);
        trial->timed_out = !ended;
        if (!ended || !trial->probe.finished)
            trial->failure = describe_end(trial, status, seconds, output);
    }
    close(answers);
    close(output);
}

static char *read_capture(struct capture *capture, const char *directory)
{
    if (!directory)
        return copy("no temporary directory can be written; set TMPDIR");
    strings paths = {0};
    capture_list(directory, &paths);
    char *problem = paths.count ? capture_open(capture, paths.items[0]) : copy("it left no record");
    strings_free(&paths);
    return problem;
}

void trial_run(struct trial *trial, unsigned seconds)
{
    sigset_t held = interruptions(), mask;
    sigprocmask(SIG_BLOCK, &held, &mask);
    /* While SIGCHLD is ignored, there is no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    struct run_dir dir;
    run_dir_open(&dir, "");
    setenv("GPUSHIM_OUTPUT", dir.path ? dir.path : "", true);
    setenv("GPUSHIM_REPORT", "none", true);
    unsetenv("GPUSHIM_LEAK_EXITCODE");

    run_probe(trial, seconds, &held, &mask);
    trial->no_capture = read_capture(&trial->capture, dir.path);

    run_dir_close(&dir);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

void trial_free(struct trial *trial)
{
    capture_free(&trial->capture);
    free(trial->failure);
    free(trial->no_capture);
}
