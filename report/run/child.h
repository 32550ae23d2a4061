/* Runs a command as if the tool were not in between: it gets our signals, and we exit as it does.
 */
#pragma once

#include <stdbool.h>

/* From here on no signal but SIGKILL ends us before child_exit_like, so clean-up always runs. */
void child_hold_signals(void);

/* Runs the command to its end, passing signals on, and sets its wait status. If it could not be
 * started, complains, sets the status that a shell would, and returns false. */
bool child_run(char **argv, int *status);
/* The same, with these descriptors as its standard input, output and error. */
bool child_run_with(char **argv, const int streams[3], int *status);

/* The signal that has asked us to stop, such as Ctrl-C's, whatever the command made of it; or 0. */
int child_stop_signal(void);

/* Returns the command's exit status, or dies by the signal that it died by. */
int child_exit_like(int status);
