/* Reads device memory for the checks: with two small kernels, or by copying it to the host where no
 * module can be loaded. Both ways give the same answers.
 *
 * These need the list's lock, and its context current. They see what all of the context's earlier
 * work has written. They fail if that is not done by the deadline, if a stream capture is open, or
 * after a fault. */
#pragma once

#include "base/clock.h"
#include "check/pointers.h"
#include "check/watch.h"

/* Where a real call would not have waited, a kernel may be waiting for the host. */
#define WAIT_LIMIT (10 * SECOND)
#define NO_DEADLINE UINT64_MAX

#define NONE_WRONG UINT64_MAX

/* Bytes `from` to `end` of a block must be poison, and are afterwards. */
struct sweep {
    uint64_t address, from, end;
    uint64_t poisons_all; /* the earlier ones too */
    uint64_t first_wrong; /* the answer: an offset, or NONE_WRONG */
};

struct hashes {
    uint64_t exact, without_pointers;
};

enum {
    MOST_SWEEPS = 512,
};

bool inspect_sweep(struct watch_list *list, struct sweep *sweeps, size_t count, uint64_t deadline);
bool inspect_hash(struct watch_list *list, uint64_t address, size_t size, struct hashes *hashes);

/* The same hash of host memory, which starts at that word of its buffer. */
void inspect_hash_host(const void *bytes, size_t size, uint64_t first_word,
                       const struct pointers *pointers, struct hashes *hashes);
