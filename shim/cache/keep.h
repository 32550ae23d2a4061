/* Keeps a freed block in the cache, after a wait or behind a barrier. It has two steps, because no
 * driver call may run under the global lock. */
#pragma once

#include "cache/context.h"
#include "record/ledger.h"

/* What the first step leaves for the second. */
struct keeping {
    struct block *block; /* NULL once it is in the cache */
    struct context *context;
    struct device *device;
    struct pool *to_trim;
    uint32_t puts;
    bool pinned;
    bool awaits_clearing; /* of a large block, which may outlast the program's work */
    bool reaches_others;  /* the driver's free may wait for other contexts too */
};

/* These two need the global lock, and the block claimed. `kind` is what the program's call frees.
 */
bool keep_is_allowed(const struct block *block, enum capture_kind kind);
struct keeping keep_begin(struct block *block, enum capture_kind kind);

/* After the unlock. False if the driver has to free the block after all. It is then still claimed.
 */
bool keep_finish(struct keeping keeping);
