/* The part of the doctor that touches the driver. It runs in a process of its own, and writes what
 * it learns to shared memory, so that the last step is known even if it hangs or crashes. */
#pragma once

#include <limits.h>
#include <stddef.h>

/* The hidden command that runs it. Standard input is a file that holds a struct probe. */
#define PROBE_COMMAND "doctor-probe"

enum {
    PROBE_MAX_DEVICES = 64,
    PROBE_TEXT = 512,
    PROBE_ALLOCATIONS = 4, /* enough for one to reuse a block that the pool has cleared */
};

struct probe {
    /* Set by the doctor */
    char library[PATH_MAX]; /* preloaded; empty for the bare driver */
    int skip_driver;

    /* Set by the probe */
    char step[64];            /* the latest one begun */
    char failure[PROBE_TEXT]; /* why it failed, if it did */
    int code;                 /* and the driver's code for that */
    int finished;             /* every step went well */
    int library_loaded;
    char no_unwinder[PROBE_TEXT]; /* why the private libunwind does not load */
    char driver[PATH_MAX];
    int version, has_context_events, device_count;
    struct probe_device {
        char name[64];
        size_t bytes;
    } devices[PROBE_MAX_DEVICES];
};

__attribute__((noreturn)) void probe_run(void);
