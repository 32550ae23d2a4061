/* A stream to a file or a descriptor. Up to a megabyte is sent in one piece, so that the reports of
 * processes that share a terminal do not interleave. The path "-" is standard output. */
#pragma once

#include "base/progress.h"

#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *stream;
    char *buffer;
    int fd, error;
    size_t size;      /* of what has been flushed */
    const char *path; /* NULL for a descriptor */
    struct progress silence;
};

/* These cannot fail: output_close tells. */
FILE *output_to_fd(struct output *output, int fd);
FILE *output_extend(struct output *output, const char *path);
/* A plain file changes, or appears, only once all of it is written. One at a time. */
FILE *output_replace(struct output *output, const char *path);

/* On failure it sets errno, and for a path prints a message too. */
bool output_close(struct output *output);
