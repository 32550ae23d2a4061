/* What the guard and digest checks can find. */
#pragma once

#include "shared/capture_format.h"

enum bug_type {
    BUG_OVERRUN = CAPTURE_OVERRUN,
    BUG_WRITE_AFTER_FREE = CAPTURE_WRITE_AFTER_FREE,
    BUG_COPY_PAST_END = CAPTURE_COPY_PAST_END,
    BUG_COPY_OF_FREED = CAPTURE_COPY_OF_FREED,
    BUG_DIFFERENCE, /* between two runs' digests */
    BUG_TYPES,
};

/* As every format and the suppression files spell them. */
#define BUG_NAMES "overrun", "write-after-free", "copy-past-end", "copy-of-freed", "difference"
static const char *const bug_names[BUG_TYPES] = {BUG_NAMES};
