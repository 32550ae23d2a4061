/* The cache keeps pinned pages mapped that the driver would have replaced. So they keep their old
 * bytes, and any protection that the program gave them with mprotect. */
#pragma once

#include "pool/block.h"

/* Whether a cached block is cleared when it is given out, and so is never dirty. */
bool pinned_is_cleared_by_host(const struct pool_block *block);

struct pinned_span {
    uint64_t start, end;
};

/* Makes a block writable before it is issued, under the global lock. A protected page that it
 * shares with a live block stays so, as the driver would leave it. Returns the rest. */
struct pinned_span pinned_unprotect(uint64_t address, size_t size);

void pinned_clear(struct pinned_span span);
