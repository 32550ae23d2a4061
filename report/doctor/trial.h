/* A trial run: the probe in a child process, so that the doctor survives a hang or a crash. */
#pragma once

#include "capture/reader.h"
#include "doctor/probe.h"

struct trial {
    struct probe probe; /* the caller sets the doctor's fields; the rest is checked for overruns */
    char *failure;      /* NULL if the probe finished */
    bool timed_out;
    struct capture capture; /* what the library recorded */
    char *no_capture;       /* why there is none; NULL if there is one */
};

void trial_run(struct trial *trial, unsigned seconds);
void trial_free(struct trial *trial);
