/* The leaks and bad frees that a code base is known to have. docs/formats.md gives the file. */
#pragma once

#include "tally.h"

#include <stdio.h>

/* Reads a baseline, or the sites of a JSON report. Returns NULL, or why the file was refused, for
 * the caller to free. Either way the list needs tallies_free. */
char *baseline_load(tallies *list, const char *path, bool *is_report);

void baseline_write(FILE *out, const tallies *leaks);

/* How much of each leak the baseline accounts for. Free the result. */
struct amount *baseline_match(const tallies *baseline, const tallies *leaks);
