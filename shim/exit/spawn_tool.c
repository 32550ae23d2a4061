/* A child that asks for no signal at its end is hidden from SIGCHLD and wait, but exec undoes that.
 * So such a child stays in between: it starts the tool, waits for it and passes on its status. Both
 * borrow our memory, as after vfork, which runs no fork handler and copies no page table. */
#include "exit/spawn_tool.h"

#include "base/hints.h"
#include "base/log.h"
#include "base/settings.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_SIZE = 64 << 10,
    MAX_VARIABLES = 4096,
    TIME_LIMIT_SECONDS = 120,
};

/* clone, under the name that no sanitizer takes for a fork. */
extern int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

struct job {
    const char *command;
    char path[PATH_MAX];
    char suppressions[sizeof "GPUSHIM_SUPPRESSIONS=" + PATH_MAX];
    char *environment[MAX_VARIABLES];
    int descriptors[3];
    bool waits;
    int status;
    _Alignas(16) char stacks[2][STACK_SIZE];
};

static bool is_tool(const char *path)
{
    struct stat file;
    return *path == '/' && stat(path, &file) == 0 && S_ISREG(file.st_mode) && !access(path, X_OK);
}

static bool find_tool(char path[PATH_MAX])
{
    static const char *const places[] = {"gpushim", "../bin/gpushim", BINDIR_FROM_LIBDIR "/gpushim",
                                         "../report/gpushim"};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (settings_beside_library(places[i], path) && is_tool(path))
            return true;
    }
    for (const char *list = getenv("PATH"); list && *list; list += *list == ':') {
        int length = (int)strcspn(list, ":");
        if (snprintf(path, PATH_MAX, "%.*s/gpushim", length, list) < PATH_MAX && is_tool(path))
            return true;
        list += length;
    }
    return false;
}

static bool is_variable(const char *entry, const char *name)
{
    return !strncmp(entry, name, strlen(name)) && entry[strlen(name)] == '=';
}

static void copy_environment(struct job *job)
{
    size_t count = 0;
    snprintf(job->suppressions, sizeof job->suppressions, "GPUSHIM_SUPPRESSIONS=%s",
             settings.options.suppressions);
    if (*settings.options.suppressions)
        job->environment[count++] = job->suppressions;
    for (char **entry = environ; entry && *entry && count < MAX_VARIABLES - 1; entry++) {
        if (!is_variable(*entry, "LD_PRELOAD") && !is_variable(*entry, "GPUSHIM_SUPPRESSIONS"))
            job->environment[count++] = *entry;
    }
}

/* The two children make bare system calls: another preload may have hooked the C library's. */

UNSANITIZED static int become_tool(void *argument)
{
    struct job *job = argument;
    long copies[3];
    for (int fd = 0; fd < 3; fd++) {
        long source = job->descriptors[fd];
        if (source < 0)
            source = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY | O_CLOEXEC);
        copies[fd] = syscall(SYS_fcntl, source, F_DUPFD_CLOEXEC, 3);
    }
    for (int fd = 0; fd < 3; fd++) {
        if (syscall(SYS_dup3, copies[fd], fd, 0) < 0)
            return 127;
    }
    uint64_t no_signals = 0;
    struct itimerval limit = {.it_value = {TIME_LIMIT_SECONDS, 0}};
    const char *arguments[] = {job->path, job->command, NULL};
    syscall(SYS_setitimer, ITIMER_REAL, &limit, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
    syscall(SYS_execve, job->path, arguments, job->environment);
    return 127;
}

UNSANITIZED static int run_and_wait(void *argument)
{
    struct job *job = argument;
    static const uint64_t default_action[4];
    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(uint64_t));
    int status;
    int tool =
        __clone(become_tool, job->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, job);
    if (tool > 0 && !job->waits)
        job->status = 0;
    else if (tool > 0 && syscall(SYS_wait4, tool, &status, 0, NULL) == tool && WIFEXITED(status))
        job->status = WEXITSTATUS(status);
    return 0;
}

static int run(struct job *job, int capture_fd, int destination)
{
    if (!find_tool(job->path))
        return TOOL_MISSING;
    copy_environment(job);
    job->descriptors[STDIN_FILENO] = capture_fd;
    job->descriptors[STDOUT_FILENO] = destination;
    job->descriptors[STDERR_FILENO] = log_has_stderr() ? STDERR_FILENO : destination;
    job->status = TOOL_FAILED;

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int child = __clone(run_and_wait, job->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, job);
    if (child > 0)
        waitpid(child, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return job->status;
}

int spawn_tool(const char *command, int capture_fd, int destination, bool waits)
{
    /* Not malloc, whose lock this thread may hold if a signal handler called exit. */
    struct job *job =
        mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job == MAP_FAILED)
        return TOOL_FAILED;
    job->command = command;
    job->waits = waits;
    int status = run(job, capture_fd, destination);
    munmap(job, sizeof *job);
    return status;
}
