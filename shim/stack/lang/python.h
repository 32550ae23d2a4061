/* The calling thread's Python frames, read from CPython's memory without the GIL. */
#pragma once

#include "shared/capture_format.h"
#include "stack/unwind.h"

struct python_frames {
    unsigned count;
    bool truncated;
    uint32_t references[CAPTURE_MAX_FRAMES]; /* of named frames, innermost first */
    /* An address in the native frame of the eval loop that runs each; 0 if it is not known. */
    uintptr_t anchors[CAPTURE_MAX_FRAMES];
};

/* Whether a CPython that we can read is loaded. Any other Python is noted in the capture. Asks
 * the loader and takes the global lock. */
bool python_find(void);

/* The index of the trace's first step in the interpreter, or its depth. Needs the global lock. */
unsigned python_first_step(const struct trace *trace);

/* Needs the global lock, and the result lasts as long as that is held. */
const struct python_frames *python_frames(unsigned most);
