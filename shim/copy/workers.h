/* The threads that help with a staged copy. They never call the driver. One caller at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How many threads a copy should have now, the caller included. 0 if the driver would be faster. */
unsigned workers_wanted(void);

/* Has up to `count` threads call `work`, starting those that are missing. One may come late, or
 * not at all. */
void workers_begin(unsigned count, void (*work)(void));

/* Returns once none is in `work`, and none will enter it. */
void workers_end(void);

/* For a thread that has found nothing to do. Set `*idle_since` to 0 when it does something. */
void workers_pause(uint64_t *idle_since);
