#include "run/orphans.h"

#include "base/printable.h"
#include "run/proc.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WAIT_SECONDS = 5
};

struct child {
    pid_t pid;
    struct proc_status status;
};
typedef VECTOR(struct child) children;

/* Children that we had before the command, such as the shell's in `2> >(tee log)`. */
static children inherited;

static bool is_inherited(pid_t pid)
{
    for (size_t i = 0; i < inherited.count; i++) {
        if (inherited.items[i].pid == pid)
            return true;
    }
    return false;
}

static children living_children(void)
{
    children list = {0};
    pid_t ended;
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    pid_list all = ended < 0 ? (pid_list){0} : proc_list();
    for (size_t i = 0; i < all.count; i++) {
        struct child child = {.pid = all.items[i]};
        if (proc_read_status(child.pid, &child.status) && child.status.parent == getpid() &&
            !is_inherited(child.pid))
            PUSH(list, child);
    }
    free(all.items);
    return list;
}

void orphans_adopt(void)
{
    inherited = living_children();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static time_t seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

char *orphans_await(void)
{
    static const int wakers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LENGTH(wakers); i++)
        sigaddset(&set, wakers[i]);

    children list = living_children();
    for (time_t end = seconds_now() + WAIT_SECONDS; list.count && seconds_now() <= end;) {
        int number = sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 1});
        if (number > 0 && number != SIGCHLD)
            break;
        free(list.items);
        list = living_children();
    }
    char *note = NULL;
    if (list.count)
        note = printable_take(
            compose("%s (pid %d)%s outlived the command: later CUDA calls were not checked",
                    list.items->status.name, list.items->pid, list.count > 1 ? " and others" : ""));
    free(list.items);
    return note;
}
