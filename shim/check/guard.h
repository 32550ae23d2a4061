/* GPUSHIM_CHECK=guard. A block's padding is poison while the program holds it, and all of it is
 * while it does not, so any other byte there is a stray write. A free reads the padding and poisons
 * the rest. The block then waits in quarantine, and is read whole when it leaves. */
#pragma once

#include "check/watch.h"
#include "hooks/transfer.h"

/* Needs the list's lock. True if the block has gone into quarantine, and the call is done. */
bool guard_free(struct watch_list *list, struct watch *watch, uint32_t stack);

/* No lock is held on entry to the rest. */

/* After a copy was refused. */
void guard_explain_copy(const struct call *call, const struct transfer *transfer);

enum occasion {
    AFTER_LAUNCH,
    BEFORE_CONTEXT_END, /* which may not come: a release need not be the last */
    AT_EXIT,
    FOR_MEMORY,
};

/* Reads the guards and the quarantine of a context. `launch` is the stack to blame, if any. */
bool guard_read_all(struct context *context, enum occasion occasion, const uint32_t *launch);
