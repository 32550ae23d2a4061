/* Runs a command as if the tool were not in between: it gets our signals, and we exit as it does.
 */
#pragma once

#include <stdbool.h>

/* From here on no signal but SIGKILL ends us before child_exit_like, so clean-up always runs. */
void child_hold_signals(void);

/* Runs the command to its end, passing signals on, and sets its wait status. If it could not be
 * started, complains, sets the status that a shell would, and returns false. */
bool child_run(char **argv, int *status);

/* Returns the command's exit status, or dies by the signal that it died by. */
int child_exit_like(int status);
