/* Finds strays: processes of the command that use the GPU but record nothing for this run, most
 * often because their environment was cleaned. */
#pragma once

struct strays;

/* Call just before starting the command, with signals held and orphans adopted. `directory` is the
 * run's own, and must outlive the watch. Complains and returns NULL if it cannot watch. */
struct strays *strays_watch(const char *directory);

/* Ends the watch, which may be NULL, and leaves a capture without counts for each stray. */
void strays_record(struct strays *watch);
