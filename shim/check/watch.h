/* The blocks that guard and digest checks follow. */
#pragma once

#include "base/lock.h"
#include "cache/context.h"
#include "record/ledger.h"

/* What is known of a block beyond the ledger's. */
struct watch {
    struct block *block; /* in quarantine only: the ledger may drop a live one at any time */
    const struct watch_list *list;
    uint64_t address;
    size_t size, capacity;
    const struct capture_site *site;
    uint64_t ordinal;
    uint64_t since;       /* the count of launches at its allocation, or at its free */
    uint32_t freed_stack; /* in quarantine */
    bool freed, settled;  /* settled: counted as checked or unchecked */
    struct watch *prev, *next;
};

/* One per context record. Its lock is held while the context is waited for, as the driver's is by a
 * real free. */
struct watch_list {
    struct lock lock;
    uint64_t id; /* of the context that all below belongs to */
    struct context *context;
    struct device *device;
    struct watch *live;       /* under the global lock */
    struct watch *quarantine; /* oldest first; changed under both locks */
    size_t quarantined_blocks, quarantined_bytes;
    bool read_for_end; /* a call that may be ending the context has read them all */

    /* inspect.c's */
    CUstream stream;
    CUevent event;
    CUfunction sweep, hash;
    struct inspect_results *results;
    uint64_t made_for; /* the id that these belong to */
    bool tried_module;
};

/* All of these need the global lock. */

struct watch_list *watch_list_of(struct context *context); /* NULL without memory */
struct watch *watch_add(struct watch_list *list, const struct block *block);
struct watch *watch_find(uint64_t address);
void watch_drop(struct watch_list *list, struct watch *watch);
void watch_quarantine(struct watch_list *list, struct watch *watch, uint32_t stack);

/* Counts it as checked or not, once. */
void watch_settle(struct watch *watch, bool read);
void watch_settle_all(struct watch_list *list, bool read);

/* Adds a finding, with the details of `watch` unless that is NULL. */
void watch_report(struct capture_finding finding, const struct watch *watch);
