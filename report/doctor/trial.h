/* Runs the probe, and outlives whatever the driver does to it. */
#pragma once

#include "capture/reader.h"
#include "doctor/probe.h"

struct trial {
    struct probe probe; /* fill in what is given; afterwards its texts and counts are sound */
    char *failure;      /* NULL if the probe finished */
    bool timed_out;
    struct capture capture; /* what the library recorded, unless: */
    char *no_capture;
};

void trial_run(struct trial *trial, unsigned seconds);
void trial_free(struct trial *trial);
