/* `gpushim check --repeat N`: runs a command again, and holds each run against the first. */
#pragma once

#include "cli/request.h"
#include "run/recording.h"

/* Leaves the run to report on in `shown`, finished: the first, unless only a later one has a fault
 * to show. Its status is the first failure of any. Stops early once there is something to say.
 * With an `output`, each run's captures go to run-N in there. Complains if it cannot go on. */
bool repeat_runs(struct recording *shown, char **command, const struct request *request,
                 const char *output, uint64_t runs);
