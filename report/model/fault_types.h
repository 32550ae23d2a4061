#pragma once

#include "shared/capture_format.h"

enum fault_type {
    FAULT_OVERRUN = CAPTURE_OVERRUN,
    FAULT_WRITE_AFTER_FREE = CAPTURE_WRITE_AFTER_FREE,
    FAULT_COPY_PAST_END = CAPTURE_COPY_PAST_END,
    FAULT_COPY_OF_FREED = CAPTURE_COPY_OF_FREED,
    FAULT_DIFFERENCE, /* between two runs' digests */
    FAULT_TYPES,
};

/* Of the findings in every format, and of the rules that suppress them. */
#define FAULT_NAMES "overrun", "write-after-free", "copy-past-end", "copy-of-freed", "difference"
extern const char *const fault_names[FAULT_TYPES];
