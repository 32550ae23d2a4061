/* Keeps old bytes out of blocks that the driver serves. It puts a block of under a page beside
 * others and clears a page only when it maps it, so a page that the cache has kept mapped can hold
 * old bytes where the program would have had zeros. No lock is held, unless it says so. */
#pragma once

#include "context.h"
#include "ledger.h"

/* Before the driver is asked for device memory: gives such pages back if it can, and says whether
 * the new block will need old_bytes_clear. */
bool old_bytes_ahead(struct context *context, size_t size);

/* The block is recorded. */
void old_bytes_clear(struct context *context, uint64_t address, size_t size);

/* For device memory from an exit handler, when pages can no longer be given back. */
void old_bytes_clear_at_exit(uint64_t address, size_t size);

void old_bytes_clear_pinned(uint64_t address, size_t size);

/* Before the block goes to cuMemFreeAsync. Needs the books. */
void old_bytes_note_async_free(const struct block *block);
