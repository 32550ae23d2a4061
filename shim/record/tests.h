/* Which test made each block. A test that ends with nothing held costs the capture one count. One
 * test runs at a time, and the blocks of every thread are its own. */
#pragma once

#include "pool/pool.h"
#include "shared/capture_format.h"

/* A block inside another's pool has that pool's number above its address. */
enum {
    POOLED_ADDRESS_BITS = 57,
};

/* These take the global lock. A test may begin before the capture is open, and ends the last. */
void tests_begin(const char *name);
void tests_end(void);

/* While set, a fixture that tests share is at work. What it allocates is no test's, and what it
 * frees was its own, whichever test made it. Returns whether any test's block is live. */
bool tests_share(bool sharing);

struct tests_array {
    uint64_t address, size;
};

/* Whether the running test still has anything. Lists up to `room` of its blocks that may be
 * arrays, and leaves the rest of `arrays` alone. */
bool tests_held(struct tests_array *arrays, size_t room);

/* Says what refers to the running test's block at `address`. */
void tests_name_holder(uint64_t address, const char *holder);

/* The rest is for the ledger, under the global lock. */
extern bool tests_running;

/* Returns whether the block is a test's. If so, tests_note_gone must follow. */
bool tests_note_issued(const struct pool_block *memory, const struct capture_site *site);
void tests_note_gone(const struct pool_block *memory, bool freed);
