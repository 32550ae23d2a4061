/* Brings the tallies of two lists together, in passes from the most certain likeness to the least,
 * without trying every pair. */
#pragma once

#include "policy/tally.h"

/* What two tallies must have in common to be tried. */
enum pairing_key {
    SAME_POSITION, /* and route */
    SAME_ROUTE,
    RELATED, /* as in tallies_related */
};

struct pairing {
    const tallies *old, *new;
    bool *spent,
        *settled; /* by index in `old` and `new`; the caller sets them to end their tries */
    bool gave_up; /* some pairs were too many to try */
};

struct pairing pairing_open(const tallies *old, const tallies *new);
void pairing_close(struct pairing *pairing);

/* Calls `attempt` for each pair with that key, in the order of `new` and then of `old`. */
void pairing_pass(struct pairing *pairing, enum pairing_key key,
                  void (*attempt)(void *context, size_t old, size_t new), void *context);
