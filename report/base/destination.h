/* Checks on the paths that the tool is to write; output.h writes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Prints a message and returns false unless the path looks writable. Changes nothing. */
bool destination_try(const char *path);

bool destination_is_file(const char *path);
bool destination_is(const char *path, const char *other); /* the same file; `other` may be NULL */

/* Opens what GPUSHIM_REPORT names for this process, or returns standard error if that fails. */
int destination_of_report(const char *report, uint32_t pid, int flags);
