/* The leaks and bad frees that a code base is known to have. docs/formats.md gives the file. */
#pragma once

#include "base/emit.h"
#include "policy/tally.h"

/* A JSON report serves too. Returns NULL, or why the file was refused, for the caller to free.
 * Either way the list needs tallies_free. */
char *baseline_load(tallies *baseline, const char *path);

void baseline_write(FILE *out, const tallies *leaks);

/* The keys by which an entry is matched, for the JSON report too. */
void baseline_put_origin(json_t *object, const struct tally *tally);

/* What the baseline has for each leak, which may be more than the leak. Free the result.
 * Sets `gave_up` if there were too many candidates to try. */
struct amount *baseline_match(const tallies *baseline, const tallies *leaks, bool *gave_up);
