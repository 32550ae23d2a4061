#include "run/proc.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

/* Numbered as in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FAULTS = 10,
    FIELD_STACK = 28,
};

pid_list proc_list(void)
{
    pid_list list = {0};
    DIR *directory = opendir("/proc");
    if (!directory)
        return list;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            PUSH(list, pid);
    }
    closedir(directory);
    return list;
}

FILE *proc_open(pid_t pid, const char *name)
{
    char *path = compose("/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

bool proc_read_status(pid_t pid, struct proc_status *status)
{
    char line[1024];
    FILE *file = proc_open(pid, "stat");
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    /* "PID (NAME) S PARENT ...", where the name may hold anything. */
    char *open = strchr(line, '('), *close = strrchr(line, ')');
    if (!open || !close || strlen(close) < sizeof ") S ")
        return false;
    uint64_t fields[FIELD_STACK + 1];
    char *at = close + strlen(") S");
    for (size_t i = FIELD_STATE + 1; i < LENGTH(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    *status = (struct proc_status){.parent = (pid_t)fields[FIELD_PARENT],
                                   .faults = fields[FIELD_FAULTS],
                                   .stack = fields[FIELD_STACK]};
    snprintf(status->name, sizeof status->name, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}
