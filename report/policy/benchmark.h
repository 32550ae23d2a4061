/* What `gpushim compare` measures. */
#pragma once

#include "base/util.h"
#include "policy/transcript.h"

enum benchmark_mode {
    MODE_BARE,
    MODE_DEFAULT,
    MODE_FAST,
    MODES,
};

struct timed_run {
    double seconds;
    int status;                  /* as wait gives it */
    struct transcript output[2]; /* standard output, and standard error */
};

struct round {
    struct timed_run runs[MODES];
};

struct benchmark {
    char **command;
    strings settings; /* the user's GPUSHIM_ variables that were in force */
    bool used_cuda;
    VECTOR(struct round) rounds;
};
