/* Processes that outlive the command. They may be about to exit, and their leaks count too. */
#pragma once

/* Call before starting the command, with signals held. */
void orphans_adopt(void);

/* Waits for them, but only a few seconds, since a daemon never ends. Ctrl-C or the like ends the
 * wait. Returns NULL, or a note on those that still run, for the caller to free. */
char *orphans_await(void);
