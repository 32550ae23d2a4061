/* The thread that gives an idle cache back. It lives only while something is cached. */
#pragma once

#include <stdbool.h>

enum {
    JANITOR_TICKS_PER_SECOND = 4,
};

extern bool janitor_running; /* under the books */

/* Needs the books, and lets go of them while it starts the thread. */
void janitor_start(void);
