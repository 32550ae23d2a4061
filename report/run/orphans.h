/* The processes that a command leaves behind: they may still be on their way to exit. */
#pragma once

/* Call before starting the command, with signals held. */
void orphans_adopt(void);

/* Gives them a few seconds, since a daemon never ends; a signal to stop cuts that short. Returns
 * NULL, or a note on those that still run, for the caller to free. */
char *orphans_await(void);
