/* What the files of the bug hunts share. */
#pragma once

#include "clock.h"
#include "handlers.h"
#include "ledger.h"
#include "transfer.h"

#include <pthread.h>

/* Where a real call would not have waited, a kernel may be waiting for the host. */
#define PATIENCE (10 * SECOND)
#define FOR_EVER UINT64_MAX

/* What is known of a block beyond the ledger's. */
struct watch {
    struct block *block; /* in quarantine only: the ledger may drop a live one at any time */
    const struct hunt_ground *ground;
    uint64_t address;
    size_t size, capacity;
    const struct capture_site *site;
    uint64_t ordinal;
    uint64_t since;       /* the count of launches at its allocation, or at its free */
    uint32_t freed_stack; /* in quarantine */
    bool freed, settled;  /* settled: counted as checked or unchecked */
    struct watch *prev, *next;
};

/* One per context record. Its lock comes before all of the library's others but the gate, and is
 * held while the context is waited for, as the driver's is by a real free. */
struct hunt_ground {
    pthread_mutex_t lock;
    uint64_t id; /* of the context that all below belongs to */
    struct context *context;
    struct device *device;
    struct watch *live;       /* under the books */
    struct watch *quarantine; /* oldest first; changed under both locks */
    size_t quarantined_blocks, quarantined_bytes;
    bool read_for_end; /* all of them, by a call that may be ending the context */

    /* inspect.c's */
    CUstream stream;
    CUevent event;
    CUfunction sweep, hash;
    struct inspect_page *page;
    uint64_t made_for; /* the id that these belong to */
    bool tried_module;
};

/* watch.c. All need the books. */

struct hunt_ground *watch_ground(struct context *context); /* NULL without memory */
struct watch *watch_add(struct hunt_ground *ground, const struct block *block);
struct watch *watch_find(uint64_t address);
void watch_drop(struct hunt_ground *ground, struct watch *watch);
void watch_quarantine(struct hunt_ground *ground, struct watch *watch, uint32_t stack);

/* Counts it as checked or not, once. */
void watch_settle(struct watch *watch, bool read);
void watch_settle_all(struct hunt_ground *ground, bool read);

/* From 0, among the blocks of a site or the copies of a stack. */
uint64_t watch_next_ordinal(uint32_t record);

struct capture_hunt *watch_status(void);
void watch_note_launch(const struct capture_kernel *kernel);

/* Those launched since that count, latest first. */
void watch_list_kernels(uint64_t since, uint32_t *kernels, size_t room);

/* Fills in from `watch`, which may be NULL, what the caller has left out. */
void watch_report(struct capture_finding finding, const struct watch *watch);
void watch_unchecked(enum capture_fault why, const struct capture_site *site);

/* pointers.c */

struct pointers {
    struct pointer_range {
        uint64_t start, length;
    } ranges[3]; /* mappings, the GPU's among them; the heap; the stack */
};

void pointers_note(uint64_t address, size_t size); /* needs the books */
struct pointers pointers_now(void);

/* inspect.c. All need the ground's lock, and its context current. They see what all of the
 * context's earlier work has written, and fail if that is not done by the deadline, if a stream
 * capture is open or after a fault. */

#define ALL_WELL UINT64_MAX

/* Bytes `from` to `end` of a block must be poison, and are afterwards. */
struct sweep {
    uint64_t address, from, end;
    uint64_t poisons_all; /* the earlier ones too */
    uint64_t first_wrong; /* the answer: an offset, or ALL_WELL */
};

struct hashes {
    uint64_t exact, without_pointers;
};

enum {
    MOST_SWEEPS = 512,
};

bool inspect_sweep(struct hunt_ground *ground, struct sweep *sweeps, size_t count,
                   uint64_t deadline);
bool inspect_hash(struct hunt_ground *ground, uint64_t address, size_t size, struct hashes *hashes);

/* The same hash of host memory, which starts at that word of its buffer. */
void inspect_hash_host(const void *bytes, size_t size, uint64_t first_word,
                       const struct pointers *pointers, struct hashes *hashes);

extern const char inspect_ptx[];

/* guard.c and digest.c. No lock is held on entry, unless it says so. */

/* With the ground's lock. True if the block has gone into quarantine, and the call is done. */
bool guard_free(struct hunt_ground *ground, struct watch *watch, uint32_t stack);

/* After a copy was refused. */
void guard_explain_copy(const struct call *call, const struct transfer *transfer);

enum occasion {
    AFTER_LAUNCH,
    BEFORE_CONTEXT_END, /* which may not come: a release need not be the last */
    AT_EXIT,
    FOR_MEMORY,
};

/* Reads the guards and the quarantine of a context. `launch` is the stack to blame, if any. */
bool guard_survey(struct context *context, enum occasion occasion, const uint32_t *launch);

/* With the ground's lock. */
void digest_block(struct hunt_ground *ground, const struct watch *watch);

void digest_copy(const struct call *call, const struct transfer *transfer);
