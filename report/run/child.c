#include "run/child.h"

#include "base/complain.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

static sigset_t held, inherited_mask;
static struct sigaction inherited_sigchld;
static sigset_t received;

void child_hold_signals(void)
{
    /* Job control stops and continues the whole process group, us included. */
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigfillset(&held);
    for (size_t i = 0; i < LENGTH(job_control); i++)
        sigdelset(&held, job_control[i]);
    sigprocmask(SIG_BLOCK, &held, &inherited_mask);
    /* While SIGCHLD is ignored, there is no status to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_sigchld);
}

/* Returns only if it fails, with errno. */
static int exec_command(char **argv, const int *streams, pid_t parent)
{
    /* SIGKILL is the one signal that cannot be passed on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    for (int fd = 0; streams && fd <= STDERR_FILENO; fd++) {
        if (dup2(streams[fd], fd) < 0 || fcntl(fd, F_SETFD, 0))
            return errno;
    }
    sigaction(SIGCHLD, &inherited_sigchld, NULL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    execvp(argv[0], argv);
    return errno;
}

/* The terminal signals the whole group, so the child has its own copy. A hang-up is the exception:
 * it goes to the session's leader alone. */
static bool should_forward(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_code <= 0 && info->si_pid != child;
}

static int wait_forwarding(pid_t child)
{
    int status = 0;
    /* Any other child that ends is an orphan that we adopted. */
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != child && ended >= 0;) {
        siginfo_t info;
        if (ended || sigwaitinfo(&held, &info) <= 0)
            continue;
        sigaddset(&received, info.si_signo);
        if (should_forward(&info, child))
            kill(child, info.si_signo);
    }
    return status;
}

static bool fail_to_start(const char *name, int error, int *status)
{
    if (error == ENOENT && base_name(name) == name)
        complain("%s: command not found%s", name,
                 access(name, X_OK) ? "" : "; put ./ before a program in this directory");
    else
        complain("cannot run %s: %s", name, strerror(error));
    *status = W_EXITCODE(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, 0);
    return false;
}

bool child_run_with(char **argv, const int streams[3], int *status)
{
    /* A successful exec closes the pipe; a failed one sends errno through it. */
    int ends[2], error = 0;
    if (pipe2(ends, O_CLOEXEC))
        return fail_to_start(argv[0], errno, status);
    pid_t parent = getpid(), child = fork();
    if (!child) {
        error = exec_command(argv, streams, parent);
        _exit(write(ends[1], &error, sizeof error) < 0 ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND);
    }
    if (child < 0)
        error = errno;
    close(ends[1]);
    if (child > 0 && read(ends[0], &error, sizeof error) < 0)
        error = 0;
    close(ends[0]);
    if (child > 0)
        *status = wait_forwarding(child);
    return !error || fail_to_start(argv[0], error, status);
}

bool child_run(char **argv, int *status)
{
    return child_run_with(argv, NULL, status);
}

int child_stop_signal(void)
{
    static const int stoppers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t pending;
    sigpending(&pending);
    for (const int *number = stoppers; number < stoppers + LENGTH(stoppers); number++) {
        struct sigaction action; /* a held signal arrives even if it is ignored, as under nohup */
        sigaction(*number, NULL, &action);
        if ((sigismember(&received, *number) || sigismember(&pending, *number)) &&
            action.sa_handler != SIG_IGN)
            return *number;
    }
    return 0;
}

int child_exit_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int number = WTERMSIG(status);
    /* Our core dump would overwrite the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number; /* a container's first process cannot be killed this way */
}
