#include "run/orphans.h"

#include "base/printable.h"
#include "base/util.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WAIT_SECONDS = 5
};

struct child {
    pid_t pid;
    char name[32];
};
typedef VECTOR(struct child) children;

/* Children that we had before the command, such as the shell's in `2> >(tee log)`. */
static children inherited;

static bool read_child(const char *number, struct child *child)
{
    char line[256], *path = compose("/proc/%s/stat", number);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    /* "PID (NAME) S PARENT ...", where the name may hold anything. */
    const char *open = strchr(line, '('), *close = strrchr(line, ')');
    if (!open || !close || strlen(close) < sizeof ") S ")
        return false;
    child->pid = (pid_t)strtol(line, NULL, 10);
    snprintf(child->name, sizeof child->name, "%.*s", (int)(close - open - 1), open + 1);
    return strtol(close + strlen(") S "), NULL, 10) == getpid();
}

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
    DIR *processes = ended < 0 ? NULL : opendir("/proc");
    if (!processes)
        return list;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        struct child child;
        if (strchr("123456789", *entry->d_name) && read_child(entry->d_name, &child) &&
            !is_inherited(child.pid))
            PUSH(list, child);
    }
    closedir(processes);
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
                    list.items->name, list.items->pid, list.count > 1 ? " and others" : ""));
    free(list.items);
    return note;
}
