/* What /proc tells of other processes. Any of them may end at any moment. */
#pragma once

#include "base/util.h"

#include <stdio.h>
#include <sys/types.h>

typedef VECTOR(pid_t) pid_list;

struct proc_status {
    pid_t parent;
    char name[32];
    uint64_t faults; /* minor page faults, of all its threads */
    uint64_t stack;  /* where it starts, which an exec changes */
};

pid_list proc_list(void);
FILE *proc_open(pid_t pid, const char *name); /* may be NULL */
bool proc_read_status(pid_t pid, struct proc_status *status);
