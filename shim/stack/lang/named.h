/* Frames that only the running process can name: Python's and Julia's. */
#pragma once

#include "shared/capture_format.h"

enum {
    NAMED_MAX_TEXT = 1024, /* of a function's or a file's name, with its NUL */
};

/* The reference of the frame's record, or 0 without room for it. Needs the global lock. */
uint32_t named_frame(enum capture_language language, const char *function, const char *file,
                     uint32_t line, uint32_t first_line);
