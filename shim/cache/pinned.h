/* A program may protect its pinned memory with mprotect. That ends when the driver unmaps the
 * memory, which the cache prevents. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes a new or a freed block writable. False if it shares a protected page with a live block,
 * whose protection stays. The global lock is not held. */
bool pinned_unprotect(uint64_t address, size_t size);
