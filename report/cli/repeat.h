/* `gpushim check --repeat N`: runs a command again, and compares each run with the first. */
#pragma once

#include "cli/reporter.h"

/* Leaves the run to report on in `shown`, with its model finished. That is the first run, unless
 * only a later one fails the gate. Its status is that of the first command that failed. Stops at
 * the first difference or new failure. With an `output` directory, each run's captures go to run-N
 * in there. Complains if it cannot go on. */
bool repeat_runs(struct recording *shown, const struct reporter *reporter, const char *output);
