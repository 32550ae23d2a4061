/* Pairs the sites of two runs, which may be of two builds, and says what changed. */
#pragma once

#include "policy/snapshot.h"

struct change {
    const struct tally *old, *new; /* one may be NULL */
};

struct diff {
    const char *names[2]; /* printable; the old one first */
    const struct snapshot *runs[2];
    VECTOR(struct change) changes; /* those that keep more, less and the same; each largest first */
    size_t unchanged;
    bool gave_up; /* some pairs of sites were too many to try */
    const struct model
        *hunted; /* the new run, with its digests compared; NULL if neither has any */
};

enum diff_measure {
    DIFF_ALLOCATIONS,
    DIFF_BYTES,
    DIFF_PEAK,
    DIFF_LIVE_BYTES,
    DIFF_LIVE_BLOCKS,
    DIFF_LEAKED_BYTES,
    DIFF_LEAKED_BLOCKS,
    DIFF_MEASURES,
};

/* Fills in the changes, whose items are the caller's to free. */
void diff_compare(struct diff *diff);

int64_t diff_measure(const struct tally *tally, enum diff_measure measure); /* 0 for NULL */
int64_t diff_delta(const struct change *change, enum diff_measure measure);

/* 1 if the site leaks or holds more than before, -1 if less, and else 0. */
int diff_direction(const struct change *change);

/* Only the counts, of the sites of one class. */
struct tally diff_total(const struct snapshot *run, enum kind_class class);
