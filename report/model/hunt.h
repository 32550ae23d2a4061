/* The model's part for GPUSHIM_CHECK: what was found, what was not looked at, and the digests. */
#pragma once

#include "model/suppressions.h"

struct kernel;
struct site;

/* The stack of a free, a copy or a launch. */
struct call {
    uint64_t identity; /* the same in another run */
    struct stack stack;
    UT_hash_handle hh;
};

/* The details are those of the first time. Any pointer may be NULL. */
struct bug {
    uint64_t key;
    enum bug_type type;
    const struct site *site;
    const struct call *call; /* the copy, or the launch of the culprit */
    const struct call *freed;
    uint64_t count; /* occurrences; for a difference, all buffers that differ */
    uint64_t size, offset, length, launches;               /* as in the capture */
    const struct kernel *kernels[CAPTURE_FINDING_KERNELS]; /* latest first */
    const struct kernel *culprit;
    uint64_t ordinal, other_size; /* of a difference */
    size_t process;
    const struct bug_rule *rule; /* that suppresses it */
    UT_hash_handle hh;
};

enum unchecked_reason {
    UNCHECKED_KIND,
    UNCHECKED_NO_ROOM,
    UNCHECKED_BUSY,
    UNCHECKED_NEVER_FREED,
    UNCHECKED_REASONS,
};

struct unchecked {
    uint64_t key;
    enum unchecked_reason reason;
    const struct site *site;
    const struct call *call; /* of a copy */
    uint64_t count;
    UT_hash_handle hh;
};

struct digest {
    uint64_t ordinal, size, hash, hash_without_pointers;
    size_t sequence; /* its position among its process's digests */
    const struct site *site;
    const struct kernel *kernels[CAPTURE_DIGEST_KERNELS];
};

/* One process's digests of one site's blocks, or of one stack's copies. */
struct series {
    uint64_t identity;
    const struct call *call;       /* NULL for blocks */
    VECTOR(struct digest) digests; /* by ordinal */
    UT_hash_handle hh;
};

/* One process's digests. */
struct digest_log {
    size_t process;
    uint64_t contents; /* a hash of them all, in any order */
    struct series *series;
};

/* Counts of buffers. Over more than two runs, each is the worst of any run against the first. */
struct comparison {
    uint64_t runs; /* 0 if there was none */
    uint64_t compared, unpaired, over_limit;
    uint64_t pointers, scratch, reordered; /* these differ for a harmless reason */
};

struct hunt {
    bool guards, digests, by_copies;
    uint64_t guarded, hashed, over_limit;
    uint64_t unchecked_total;
    size_t idle_processes;                 /* allocated without GPUSHIM_CHECK */
    VECTOR(struct bug *) bugs, suppressed; /* once finished */
    VECTOR(struct unchecked *) unchecked;  /* most first */
    VECTOR(struct digest_log) logs;
    struct comparison comparison;

    struct call *call_table;
    struct bug *bug_table;
    struct unchecked *unchecked_table;
};

static inline bool hunt_is_on(const struct hunt *hunt)
{
    return hunt->guards || hunt->digests || hunt->comparison.runs;
}

/* Whether a hunt was asked for, but checked or compared nothing. */
bool hunt_is_empty(const struct hunt *hunt);

void hunt_free(struct hunt *hunt);
