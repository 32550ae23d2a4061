/* The one model behind every format: any number of captures, merged by site. Start from zeros, add
 * the captures, then finish. All its text is printable, and no count exceeds INT64_MAX. */
#pragma once

#include "base/amount.h"
#include "capture/reader.h"
#include "model/builtin_rules.h"
#include "model/hunt.h"
#include "model/rise.h"
#include "model/stock.h"
#include "model/suppressions.h"
#include "model/tests.h"
#include "model/timeline.h"
#include "model/timings.h"

typedef VECTOR(int64_t) number_set; /* ascending */

/* Host time, summed over threads. */
struct times {
    uint64_t allocating_ns, freeing_ns; /* without waiting_ns */
    uint64_t waiting_ns;                /* in frees, for the GPU's earlier work */
    uint64_t unsplit_frees;             /* frees whose wait is in freeing_ns */
    struct capture_staged uploads, downloads;
    struct capture_time costs[CAPTURE_COSTS];
};

/* All the memory that a process had on one device, as in the capture. */
struct footprint {
    int device;
    enum capture_source source;
    struct capture_reading peak, last;
};

/* What the driver took at one site: by itself, or for the most objects that were live at once. */
struct taker {
    struct site *site;
    struct amount amount;
};
typedef VECTOR(struct taker) takers;

/* A process's whole device memory. */
struct account {
    VECTOR(struct footprint) devices; /* ascending */
    takers takers;                    /* most bytes first */
    /* Sums over the devices that have a reading, each at its own peak. */
    uint64_t bytes, held_bytes, unexplained_bytes;
};

/* What one site had outstanding when memory ran out. */
struct holder {
    const struct site *site;
    struct amount amount;
    uint64_t oldest_ns, youngest_ns; /* ages */
};

/* A pool that reports its blocks, when memory ran out. */
struct pool_use {
    const char *name;
    uint64_t bytes; /* its own memory; 0 unless a built-in rule knows its sites */
    uint64_t used_bytes;
};

/* The first allocation of a process that failed for lack of memory. */
struct out_of_memory {
    uint64_t count;     /* of such failures */
    uint64_t requested; /* 0 if unknown */
    uint64_t at_ns;
    enum capture_kind kind;
    int device; /* -1 without one */
    struct stack stack;
    uint64_t total_bytes; /* the device's, and the sum of the next five; 0 if unknown */
    uint64_t live_bytes, padding_bytes, cached_bytes, other_bytes, free_bytes;
    VECTOR(struct holder) holders; /* most bytes first */
    VECTOR(struct pool_use) pools; /* their blocks are among the holders, in their place */
    takers takers;                 /* they explain part of `other_bytes` */
};

struct process {
    uint32_t pid;
    int rank; /* -1 without one */
    char *command, *host, *wait_reason, *pool_reason;
    bool exited, seen_running, waits, tracks_objects, ran_tests;
    int exit_status;
    uint32_t gaps, notes, driver_version, fault_code, init_code;
    uint64_t barrier_frees, waited_frees, cache_flushes;
    uint64_t peak_live_bytes;
    uint64_t peak_pooled_bytes;      /* of the sum of its pooled sites */
    struct amount allocated, leaked; /* of memory; the proven leaks only */
    uint64_t leaked_objects;
    uint64_t start_ns;               /* CLOCK_REALTIME at its first CUDA call */
    uint64_t duration_ns;            /* from then to its exit, or else to the end of its timeline */
    uint64_t live_bytes, held_bytes; /* in the end, or now */
    struct times times;
    struct timeline timeline;
    struct account account;
    struct out_of_memory *out_of_memory; /* NULL without one */
};

/* What ranks are compared by, most important first. */
enum rank_measure {
    RANK_UNFINISHED,
    RANK_LEAKED,
    RANK_LEAKED_OBJECTS,
    RANK_PEAK,
    RANK_ALLOCATIONS,
    RANK_MEASURES,
};

struct outlier {
    const struct process *process; /* NULL if no rank stands out */
    enum rank_measure measure;
    uint64_t value, median;
};

/* What one process is proven to have left unfreed at a site. */
struct share {
    size_t process;
    struct amount amount;
};

/* What a stack is merged by. */
struct stack_key {
    uint64_t calls;   /* the identities of its calls */
    uint64_t modules; /* the names of their modules: two programs may have a main.cu each */
};

/* An object counts as a block. A site of kind CAPTURE_DRIVER has only `allocated`. */
/* A call that the driver refused, and what it left unfreed at one site. */
struct refusal {
    uint64_t key;
    uint32_t code;
    bool in_doubt; /* it came after the driver's teardown, and may or may not have been a free */
    struct amount amount;
    struct stack stack;
};

struct site {
    struct stack_key key; /* the kind and range are hashed in */
    char id[17];
    char look[17]; /* the same for sites that a reader could not tell apart */
    enum capture_kind kind;
    enum capture_cause cause; /* for CAPTURE_DRIVER */
    struct stack stack;
    char *range; /* the innermost NVTX range; NULL outside any */
    char *pool;  /* for CAPTURE_POOLED: the name of the pool that its blocks lie in */
    /* The framework whose pool took this memory, or NULL. The stack is then that of whichever call
     * found the pool full, so it must not be blamed. */
    const char *fills;
    bool lacks_pooled; /* some process with this site reported no pooled block */
    number_set devices, pids;
    VECTOR(struct share) shares;
    struct amount allocated;
    uint64_t peak_live_bytes, peak_live_blocks;
    uint64_t bytes_at_peak;            /* its part of the peak of the model's `peak_process` */
    struct amount live;                /* at the end, or now; ignores the rules */
    uint64_t lifetimes, lifetime_logs; /* as in the capture */
    uint64_t typical_bytes;            /* the mean */
    uint64_t typical_lifetime_ns;      /* geometric mean of a sample of freed blocks, or 0 */
    bool churns;                       /* many allocations, and few of them live at once */
    bool grows;                        /* it is part of a finding of growth */
    struct rise rise;                  /* in the process where it rose most */
    char *line;                        /* its headline's "file:line"; NULL if unknown */
    struct amount leaked;              /* never freed, and hidden by no rule */
    struct amount unproven; /* of those, live in a process that had not exited, or in doubt */
    struct amount in_doubt; /* of those, perhaps freed after the driver's teardown */
    VECTOR(struct refusal) refusals;
    VECTOR(const struct kept *) kept; /* the tests' parts of its leak */
    uint64_t reclaimed_blocks;        /* of those never freed, taken by their context's end */
    struct amount suppressed;         /* never freed, but hidden by a rule */
    const char *suppression;          /* the user's rule that hid it, or NULL */
    struct owner owner;               /* the built-in rule that hid it, if any */
    struct amount in_baseline;        /* what the baseline allows here */
    bool excused;                     /* the baseline covers the whole leak */
    UT_hash_handle hh;
};

/* One cause of growth. */
struct growth {
    enum capture_kind kind;
    const char *pool;   /* the framework whose pool grew, where no line is to blame; or NULL */
    struct stack stack; /* the calls that its sites share, borrowed from one; empty for a pool */
    struct rise rise;
    VECTOR(struct site *) sites; /* largest rise first */
};

struct kernel {
    char *symbol; /* the key; not printable */
    char *name;
    uint64_t launches;
    UT_hash_handle hh;
};

struct bad_free {
    struct stack_key key; /* the next three are hashed in */
    enum capture_misuse misuse;
    uint32_t code;
    const struct site *site; /* NULL if unknown */
    uint64_t count;
    bool excused; /* by the baseline */
    struct stack stack;
    UT_hash_handle hh;
};

/* The allocations of one kind of memory on one device. */
struct usage {
    enum capture_kind kind;
    int device; /* -1 without one */
    struct amount allocated;
};

/* What was never freed but is no leak, by one built-in rule or one of the user's. */
struct exemption {
    struct owner owner;
    const char *suppression;
    struct stock stock;
};

struct totals {
    struct stock allocated, live, leaked, unproven, suppressed;
    uint64_t frees, cache_hits, launches, bad_frees;
    uint64_t peak_live_bytes, peak_held_bytes;
    uint64_t barrier_frees, waited_frees, cache_flushes;
    uint64_t duration_ns, failed_allocations;
    struct times times;
};

struct model {
    VECTOR(struct process) processes;
    size_t peak_process; /* the first with the largest peak */
    struct outlier outlier;
    struct totals totals;
    VECTOR(struct site *) sites;         /* most bytes first */
    VECTOR(struct kernel *) kernels;     /* most launches first */
    VECTOR(struct bad_free *) bad_frees; /* most frequent first */
    VECTOR(struct growth) growth;        /* largest first */
    VECTOR(struct usage) usage;          /* by kind, then device */
    VECTOR(struct exemption) exemptions; /* most bytes first */
    VECTOR(const char *) pools;          /* the frameworks whose pools we could not see inside */
    VECTOR(const char *) open_pools;     /* the pools that reported their blocks */
    VECTOR(const char *) unused_rules;   /* the user's patterns that hid nothing */
    struct timings timings;
    struct hunt hunt;
    struct test_list tests;
    strings unknown_calls; /* entry points whose work is missing from the record */
    strings incomplete_reasons, notes;

    kind_set uncounted_kinds; /* their leaks are shown, but fail nothing */
    bool uses_other_devices;  /* than the first */

    struct module *modules;
    struct site *site_table;
    struct kernel *kernel_table;
    struct bad_free *bad_free_table;
};

extern const char *const misuse_names[];
extern const size_t misuse_count;
extern const char *const cause_names[];

void model_free(struct model *model);

/* The first in which a kernel faulted, or NULL. */
const struct process *model_faulted_process(const struct model *model);

bool model_counts_leaks_of(const struct model *model, enum capture_kind kind);

/* Whether the pool of this name reported its blocks, in any process. */
bool model_sees_inside(const struct model *model, const char *pool);

/* Whether any process has it. */
bool model_has_note(const struct model *model, enum capture_note note);
