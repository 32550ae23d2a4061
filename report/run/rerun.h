/* Runs one command many times: each run is timed, gets the same input, and has its output kept. */
#pragma once

#include "policy/benchmark.h"

#include <sys/types.h>

struct rerun {
    char **command;
    int input;
    off_t input_start;
};

/* Reads a pipe on standard input to its end, so call it before child_hold_signals. Complains if it
 * cannot. */
bool rerun_open(struct rerun *rerun, char **command);

/* The output lies in nameless files in `directory`, until rerun_free. If the command could not be
 * run, complains, sets the status to exit with, and returns false. */
bool rerun_once(const struct rerun *rerun, const char *directory, struct timed_run *run);
void rerun_free(struct timed_run *run);
