/* A run's counts by tally, which need no binaries. Made from a model, a JSON report or a baseline.
 */
#pragma once

#include "policy/tally.h"

#include <stdio.h>

enum {
    BASELINE_VERSION = 1
};

struct snapshot {
    tallies sites, bad_frees; /* folded; they point into no model */
    uint64_t peak_live_bytes;
    strings caveats;
    bool only_leaks; /* a baseline has no other counts */
};

void snapshot_take(struct snapshot *snapshot, const struct model *model);

/* Reads a JSON report or a baseline. Returns NULL, or why the file was refused, for the caller to
 * free. Either way the snapshot needs snapshot_free. */
char *snapshot_load(struct snapshot *snapshot, const char *path);
char *snapshot_read(struct snapshot *snapshot, FILE *file);

void snapshot_free(struct snapshot *snapshot);
