/* The files that the tool writes. Text is gathered first and sent in one piece, so that the reports
 * of processes that share a terminal do not interleave. The path "-" is standard output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct destination {
    FILE *stream;
    char *text;
    size_t size;
};

FILE *destination_open(struct destination *destination);

/* Each of these three closes the destination. On failure destination_send sets errno, and the other
 * two print a message. */
bool destination_send(struct destination *destination, int fd);
bool destination_extend(struct destination *destination, const char *path);
/* A plain file keeps its old contents unless all the new ones can be written. */
bool destination_replace(struct destination *destination, const char *path);

/* Prints a message and returns false unless the path looks writable. Changes nothing. */
bool destination_try(const char *path);

bool destination_is_file(const char *path);
bool destination_is(const char *path, const char *other); /* the same file; `other` may be NULL */

/* Opens what GPUSHIM_REPORT names for this process, or returns standard error if that fails. */
int destination_of_report(const char *report, uint32_t pid, int flags);
