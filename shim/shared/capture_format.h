/* The capture: the file through which the library and the tool talk.
 *
 * A header, then records back to back, each a multiple of 8 bytes, little-endian. Records are
 * only ever appended, and counters change in place, so the file is valid at every instant: a
 * record is written whole before `used` covers it. A record refers to earlier ones only, by their
 * byte offset in the file; 0 means none.
 *
 * A reader skips record types that it does not know, and bytes past the end of a struct that it
 * does. Anything else that changes needs a new CAPTURE_VERSION. */
#pragma once

#include <stdint.h>

#define CAPTURE_MAGIC "GPUSHIM" /* 8 bytes with its NUL */
#define CAPTURE_SUFFIX ".gpushim"

enum {
    CAPTURE_VERSION = 2, /* 1 had no kinds after CAPTURE_ARRAY, so it says nothing of objects */
    CAPTURE_MAX_BYTES = 256 << 20,
    CAPTURE_MAX_FRAMES = 256,
    CAPTURE_MAX_MODULES = 0xfffe,
    CAPTURE_MAX_TEXT = 16384, /* a longer command, path or kernel name is cut */
};

/* The library runs `gpushim exit-report` with the capture on stdin and the report's destination
 * on stdout. Any status but these two makes it print its own plain summary. */
#define CAPTURE_EXIT_COMMAND "exit-report"
#define CAPTURE_OUT_OF_MEMORY_COMMAND \
    "out-of-memory-report" /* the same, at the first CAPTURE_OUT_OF_MEMORY */
enum {
    CAPTURE_EXIT_CLEAN = 0,
    CAPTURE_EXIT_LEAKS = 23,
};

enum capture_state {
    CAPTURE_RUNNING, /* or killed, crashed, replaced by exec */
    CAPTURE_EXITED,  /* it ended normally, and every handler that was due has run */
    /* The tool writes these, with only a command, for a process that used the GPU unrecorded. */
    CAPTURE_LOST_PRELOAD,
    CAPTURE_LOST_OUTPUT,
    CAPTURE_STATES,
};

/* Why a record is incomplete. */
enum capture_gap {
    CAPTURE_GAP_UNSEEN = 1 << 0,        /* the driver was initialised, but no call came our way */
    CAPTURE_GAP_BYPASSED = 1 << 1,      /* some allocations or frees went round the hooks */
    CAPTURE_GAP_HOST_MEMORY = 1 << 2,   /* malloc failed: blocks or sites are missing */
    CAPTURE_GAP_DISK = 1 << 3,          /* the file could not grow: sites are missing */
    CAPTURE_GAP_SITE_LIMIT = 1 << 4,    /* CAPTURE_MAX_BYTES or _MODULES: sites are missing */
    CAPTURE_GAP_INTERRUPTED = 1 << 5,   /* exit was called from a signal handler inside a hook */
    CAPTURE_GAP_GRAPH_MEMORY = 1 << 6,  /* a graph allocates memory that was not seen freed */
    CAPTURE_GAP_GUARDS_UNREAD = 1 << 7, /* a sudden exit left no time for a last check */
};

/* What a reader should be told, though the counts are whole. */
enum capture_note {
    CAPTURE_NOTE_STACKS_OFF = 1 << 0,     /* GPUSHIM_STACK_DEPTH=0 */
    CAPTURE_NOTE_NO_LIBUNWIND = 1 << 1,   /* stacks came from glibc's slower backtrace */
    CAPTURE_NOTE_FAULT = 1 << 2,          /* a kernel faulted; see fault_code */
    CAPTURE_NOTE_INIT_FAILED = 1 << 3,    /* cuInit failed; see init_code */
    CAPTURE_NOTE_SUDDEN_EXIT = 1 << 4,    /* by _exit or quick_exit: no destructor ran */
    CAPTURE_NOTE_UNKNOWN_PYTHON = 1 << 5, /* one is loaded whose frames cannot be read */
    CAPTURE_NOTE_POOLS_OFF = 1 << 6,      /* it ran under --no-framework-pools */
};

/* The tool sets this, to any value, for CAPTURE_NOTE_POOLS_OFF. It is no option of the user's. */
#define CAPTURE_POOLS_OFF_VARIABLE "_GPUSHIM_POOLS_OFF"

/* Likewise, for --per-test. */
#define CAPTURE_PER_TEST_VARIABLE "_GPUSHIM_PER_TEST"

/* And the directory of its Python modules. */
#define CAPTURE_PYTHON_VARIABLE "_GPUSHIM_PYTHON"

enum capture_wait {
    CAPTURE_WAIT_BARRIER,
    CAPTURE_WAIT_HOST,
};

/* Of the kinds that are memory, here and in the timeline. */
struct capture_totals {
    uint64_t live_bytes, peak_live_bytes; /* as requested */
    uint64_t held_bytes, peak_held_bytes; /* live, padding and cache */
    uint64_t cache_hits;
    uint64_t barrier_frees; /* kept in the cache; the host did not wait */
    uint64_t waited_frees;  /* kept in the cache; the host waited. The driver served the rest */
    uint64_t cache_flushes; /* times the cache was emptied because memory ran out */
};

/* Host time, summed over threads. A call that is bookkeeping alone is timed now and then, and
 * stands for the others; the rest are all timed. */
struct capture_times {
    uint64_t allocating_ns, freeing_ns;
    uint64_t waiting_ns; /* the part of freeing_ns in which the GPU still had earlier work */
    uint64_t unused[2];
    uint64_t unsplit_frees; /* served by the driver, with waiting that could not be told apart */
};

/* Allocations, frees, bytes and launches are the sums over the records. Text ends with a NUL. */
struct capture_header {
    char magic[8];
    uint32_t version;
    uint32_t header_size; /* where the records start */
    uint64_t used;        /* where they end; the file may be longer */
    uint32_t state;       /* enum capture_state */
    int32_t exit_status;
    uint32_t gaps;  /* enum capture_gap */
    uint32_t notes; /* enum capture_note */
    uint32_t pid;
    int32_t rank;            /* from the launcher's environment; -1 without one */
    uint64_t start_ns;       /* CLOCK_REALTIME at the first CUDA call */
    uint64_t end_ns;         /* and at exit; 0 before */
    uint32_t driver_version; /* as cuDriverGetVersion gives it */
    uint32_t fault_code, init_code;
    uint32_t wait; /* enum capture_wait: what a free does now */
    char host[72];
    char wait_reason[128]; /* completes "frees wait because ..."; may be empty with the barrier */
    char pool_reason[128]; /* completes "the pool is off because ..."; empty while it is on */
    struct capture_totals totals;
    struct capture_times times;
};

enum capture_type {
    CAPTURE_REPLACED = 1000, /* by a later record; a reader skips it */
    CAPTURE_COMMAND = 1,
    CAPTURE_MODULE,
    CAPTURE_STACK,
    CAPTURE_SITE,
    CAPTURE_KERNEL,
    CAPTURE_BAD_FREE,
    CAPTURE_TIMELINE,
    CAPTURE_OUT_OF_MEMORY,
    CAPTURE_NAMED_FRAME,
    CAPTURE_RANGE,
    CAPTURE_TIMING,
    CAPTURE_TIMING_STATUS,
    CAPTURE_HUNT,
    CAPTURE_FINDING,
    CAPTURE_DIGEST,
    CAPTURE_FOOTPRINT,
    CAPTURE_BLOCK,
    CAPTURE_REFUSED_CALL,
    CAPTURE_UNKNOWN_CALL,
    CAPTURE_PROGRESS,
    CAPTURE_FLOORS,
    CAPTURE_TESTS,
    CAPTURE_TEST,
    CAPTURE_KEPT,
    CAPTURE_SPEED,
};

struct capture_record {
    uint32_t type; /* enum capture_type */
    uint32_t size; /* with this prefix and the padding */
};

struct capture_command {
    struct capture_record record;
    uint32_t length;
    char arguments[]; /* each ends with a NUL */
};

/* Modules are numbered from 1, in the order of their records. */
struct capture_module {
    struct capture_record record;
    uint8_t build_id_size;
    uint8_t build_id[63];
    char path[];
};

/* A frame is a return address: look up the byte before it. The top 16 bits number its module and
 * the rest is the address as that ELF file spells it. Module 0 is generated code, and has the
 * address itself. */
#define CAPTURE_FRAME(module, offset) ((uint64_t)(module) << 48 | CAPTURE_FRAME_OFFSET(offset))
#define CAPTURE_FRAME_MODULE(frame) ((uint32_t)((frame) >> 48))
#define CAPTURE_FRAME_OFFSET(frame) ((uint64_t)(frame) & ((UINT64_C(1) << 48) - 1))

/* A frame of this module has the offset of a CAPTURE_NAMED_FRAME record. */
#define CAPTURE_NAMED_MODULE 0xffff

enum capture_language {
    CAPTURE_PYTHON,
    CAPTURE_JULIA,
};

/* A frame that only the running process could name. */
struct capture_named_frame {
    struct capture_record record;
    uint32_t language;         /* enum capture_language */
    uint32_t line, first_line; /* of the call, and of its function; 0 if unknown */
    char text[];               /* the function, then the file, each with a NUL */
};

/* The label of an NVTX range, or the name of a pool. */
struct capture_range {
    struct capture_record record;
    char name[];
};

struct capture_stack {
    struct capture_record record;
    uint32_t depth;
    uint32_t truncated; /* GPUSHIM_STACK_DEPTH cut it short */
    uint64_t frames[];  /* innermost first, from the driver's caller */
};

enum capture_kind {
    CAPTURE_DEVICE,
    CAPTURE_PINNED,
    CAPTURE_MANAGED,
    CAPTURE_ASYNC,
    CAPTURE_VMM,
    CAPTURE_ARRAY,
    CAPTURE_STREAM,
    CAPTURE_EVENT,
    CAPTURE_GRAPH,
    CAPTURE_CODE, /* a module or a library */
    CAPTURE_TEXTURE,
    CAPTURE_CONTEXT,
    CAPTURE_MEMPOOL,
    CAPTURE_REGISTERED,
    CAPTURE_IPC,
    CAPTURE_EXTERNAL,
    CAPTURE_RESERVATION,
    CAPTURE_DRIVER,
    CAPTURE_POOLED,
    CAPTURE_KINDS,
};

/* What the driver took memory for, at a site of kind CAPTURE_DRIVER. */
enum capture_cause {
    CAPTURE_FOR_OTHER,
    CAPTURE_FOR_CONTEXT, /* a primary one, which the program need not release */
    CAPTURE_FOR_CODE,    /* loaded lazily, or by the runtime for itself */
    CAPTURE_FOR_LAUNCH,  /* a kernel's stack, or its code at its first launch */
    CAPTURE_FOR_LIMIT,   /* cuCtxSetLimit: stacks, the malloc heap or the printf buffer */
    CAPTURE_FOR_GRAPH,   /* at its upload or launch */
    CAPTURE_CAUSES,
};

/* One per stack, range, kind and device. Its leaks are the live blocks plus the reclaimed ones, and
 * its frees are the allocations less both. The counters may be torn in a file that is RUNNING.
 * An object counts as a block. A site of kind CAPTURE_DRIVER has only `allocations` and `bytes`. */
struct capture_site {
    struct capture_record record;
    uint32_t stack; /* 0 with stacks off, and for the sites that did not fit */
    uint16_t kind;  /* enum capture_kind */
    int16_t device; /* -1 where it has none, or it is not known */
    uint64_t allocations, bytes;
    uint64_t live_blocks, live_bytes, peak_live_bytes;
    uint64_t reclaimed_blocks, reclaimed_bytes; /* never freed: their context's end took them */
    uint64_t peak_live_blocks;
    /* What it held at the process's peak: `bytes_at_peak` if `saved_for_peak` equals the totals'
     * peak_live_bytes. Otherwise it has not changed since, and that is `live_bytes`. A pool peaks
     * when it takes memory, before the block is cut, so pooled sites go by the peak of their sum.
     */
    uint64_t bytes_at_peak, saved_for_peak;
    union {
        uint64_t floors; /* its CAPTURE_FLOORS record, which comes later. Only for the library */
        uint64_t rises;  /* in version 1, bit i: its peak rose in the slots 8 i to 8 i + 7 */
    };
    /* Of a sample of its freed blocks: how many, and the sum of 16 log2(nanoseconds lived). */
    uint64_t lifetimes, lifetime_logs;
    uint32_t range; /* the innermost NVTX range */
    union {
        uint32_t cause; /* of CAPTURE_DRIVER: enum capture_cause */
        uint32_t pool;  /* of CAPTURE_POOLED: the CAPTURE_RANGE record of its pool's name */
    };
};

/* At most one. The program's progress is the sum of the two. It stands still during imports, and
 * while memory is only taken or only released. */
struct capture_progress {
    struct capture_record record;
    uint64_t turns; /* allocations that came right after a free */
    uint64_t launches;
};

enum {
    CAPTURE_MARKS = 24,
    CAPTURE_UNMARKED = 4, /* a site's first allocations, which leave no mark */
};

/* At most one per site: levels that it has not been below at any later allocation, lowest first.
 * Lengths are in progress. The marks may be torn in a file that is RUNNING. */
struct capture_floors {
    struct capture_record record;
    uint32_t site;
    uint32_t count;
    uint64_t latest;                    /* the progress at its last allocation */
    uint64_t longest_wait;              /* between two of its allocations */
    uint64_t longest_fall, second_fall; /* the longest that marks stood before it fell below them */
    struct capture_mark {
        uint64_t blocks, bytes; /* live just before an allocation */
        uint64_t allocations;   /* the site's, until then */
        uint64_t progress, ns;
    } marks[CAPTURE_MARKS];
};

/* Host time that the cache did not save. The first are calls that the driver served, by the kind of
 * their memory, less any wait for the GPU. */
enum capture_cost {
    CAPTURE_COST_REFILLS = CAPTURE_ARRAY + 1, /* of CAPTURE_ASYNC: a sync had emptied the pool */
    CAPTURE_COST_CLEARING,                    /* waits for the library's own */
    CAPTURE_COSTS,
};

struct capture_time {
    uint64_t calls, ns;
};

/* At most one. */
struct capture_speed {
    struct capture_record record;
    struct capture_staged {
        struct capture_time time; /* after the stream's earlier work had ended */
        uint64_t bytes;
    } uploads, downloads;
    struct capture_time costs[CAPTURE_COSTS];
};

enum capture_source {
    CAPTURE_FROM_NOWHERE,  /* NVML does not know the process, and the device is shared */
    CAPTURE_FROM_NVML,     /* this process's own figure, as nvidia-smi shows it */
    CAPTURE_FROM_ESTIMATE, /* the blocks, and the device's changes across our own calls */
};

/* One per device: all the memory that the process had on it. The bytes of its objects and of its
 * CAPTURE_DRIVER sites come from the same source. */
struct capture_footprint {
    struct capture_record record;
    int32_t device;
    uint32_t source; /* enum capture_source */
    /* The highest reading and the latest, each with the part that was the program's blocks of
     * memory, their padding and the cache. Readings are rationed, so a short peak can be missed. */
    struct capture_reading {
        uint64_t bytes, held_bytes;
    } peak, last;
};

enum {
    CAPTURE_SLOTS = 512,
};

/* At most one. Slot i covers `slot_ns` from i `slot_ns` after start_ns, and holds the most that was
 * live and held in it. When the run outgrows the slots, neighbours merge and `slot_ns` doubles. */
struct capture_timeline {
    struct capture_record record;
    uint64_t slot_ns;
    uint64_t slots_used; /* since the last of them began, the totals have been as they are now */
    struct capture_slot {
        uint64_t live_bytes, held_bytes;
    } slots[CAPTURE_SLOTS];
};

/* At most one: the first allocation that failed for lack of memory, with the cache emptied or of no
 * help, and what was outstanding then. */
struct capture_out_of_memory {
    struct capture_record record;
    uint32_t stack;
    uint16_t kind; /* enum capture_kind */
    int16_t device;
    uint64_t count;     /* of such failures, this one included */
    uint64_t requested; /* 0 if the call does not say */
    uint64_t at_ns;     /* after start_ns */
    /* The device's memory. What the last four leave of the total is the context's, other
     * processes' and the driver's rounding. `total_bytes` is 0 if the driver would not tell. */
    uint64_t total_bytes, free_bytes, live_bytes, padding_bytes, cached_bytes;
    uint64_t holder_count;
    struct capture_holder {
        uint32_t site;
        uint32_t unused;
        uint64_t blocks, bytes;
        uint64_t oldest_ns, youngest_ns; /* ages */
    } holders[]; /* the sites with blocks on that device, or pinned ones; in no order */
};

enum capture_timing_of {
    CAPTURE_GPU_KERNEL,
    CAPTURE_GPU_COPY, /* memsets too */
    CAPTURE_HOST_CALL,
};

/* Under GPUSHIM_KERNEL_TIME, one per kind and name. */
struct capture_timing {
    struct capture_record record;
    uint32_t of; /* enum capture_timing_of */
    uint32_t unused;
    uint64_t calls, total_ns, least_ns, most_ns;
    char name[];
};

/* At most one, and only under GPUSHIM_KERNEL_TIME. */
struct capture_timing_status {
    struct capture_record record;
    uint64_t dropped;  /* activities that were not timed */
    char problem[256]; /* completes "no kernel times, because ..."; empty if there are */
};

/* One per name and thread. Graph launches and nameless kernels stand under a name in
 * parentheses. */
struct capture_kernel {
    struct capture_record record;
    uint64_t launches;
    char name[]; /* as the driver gives it: mangled */
};

enum capture_misuse {
    CAPTURE_FREED_TWICE,
    CAPTURE_FREED_INSIDE,    /* an address inside a block */
    CAPTURE_FREED_WRONGLY,   /* by the call for another kind of memory */
    CAPTURE_FREED_RECLAIMED, /* after its context had ended */
    CAPTURE_FREED_UNKNOWN,
};

/* Frees that the driver refuses: one record per stack, misuse and site. */
struct capture_bad_free {
    struct capture_record record;
    uint32_t stack;  /* of the free */
    uint32_t site;   /* where the block was allocated, if that is known */
    uint32_t misuse; /* enum capture_misuse */
    uint32_t code;   /* the CUresult that the program got */
    uint64_t count;
};

enum capture_block_state {
    CAPTURE_BLOCK_LIVE,
    CAPTURE_BLOCK_FREED,
    CAPTURE_BLOCK_RECLAIMED,
};

/* A block that a refused call may have meant to release. Its site counts it as usual. */
struct capture_block {
    struct capture_record record;
    uint32_t site;
    uint32_t state; /* enum capture_block_state */
    uint64_t bytes;
};

enum {
    CAPTURE_CODE_TORN_DOWN = 4, /* CUDA_ERROR_DEINITIALIZED */
    CAPTURE_HELD_FRAMES = 8,    /* cudaFree is the fifth */
    CAPTURE_MAX_HELD = 32,
};

/* Bit i stands for frame i, which had the block's address or handle in a callee-saved register.
 * With no bit set, the call named the block to the driver. */
struct capture_held {
    uint32_t block;
    uint16_t changed; /* its caller had another value there */
    uint16_t saved;   /* it had saved that register, so it may have set it to the same value */
};

/* A release that left its block live, or a call about the current context that failed after the
 * driver's teardown or in a stream callback. One per stack, code and list of blocks. */
struct capture_refused_call {
    struct capture_record record;
    uint32_t stack;
    uint32_t code; /* the CUresult that the program got */
    uint64_t count;
    uint64_t held_count;
    struct capture_held held[];
};

/* An entry point that the library does not know, and whose name suggests that it makes or releases
 * something. The program has called it, or can do so unseen. One per name. */
struct capture_unknown_call {
    struct capture_record record;
    char name[];
};

/* At most one, and only if a test began. */
struct capture_tests {
    struct capture_record record;
    uint64_t count;
    uint32_t per_test; /* it ran under --per-test, so what a test kept is a leak */
    uint32_t unused;
};

/* A test that ended with blocks still held. */
struct capture_test {
    struct capture_record record;
    char name[];
};

/* One per such test and site. The site counts these blocks as usual. */
struct capture_kept {
    struct capture_record record;
    uint32_t test, site;
    uint64_t blocks, bytes;                 /* less what a shared fixture freed afterwards */
    uint64_t unfreed_blocks, unfreed_bytes; /* of those, never freed */
    char holder[];                          /* what refers to one of them; may be empty */
};

enum capture_check {
    CAPTURE_GUARD = 1,
    CAPTURE_DIGESTS,
};

/* At most one, and only under GPUSHIM_CHECK. */
struct capture_hunt {
    struct capture_record record;
    uint32_t check;      /* enum capture_check */
    uint32_t by_copies;  /* no module could be loaded, so memory was read back instead */
    uint64_t checked;    /* blocks whose guard was read at their end, or buffers hashed */
    uint64_t over_limit; /* digests left out after CAPTURE_MAX_DIGESTS */
};

enum capture_bug {
    CAPTURE_OVERRUN,          /* a write past a block's end */
    CAPTURE_WRITE_AFTER_FREE, /* to a block in quarantine */
    CAPTURE_COPY_PAST_END,    /* a copy or memset, which was refused */
    CAPTURE_COPY_OF_FREED,    /* likewise */
    /* These are no bugs, but say which blocks or copies went unchecked, and why. */
    CAPTURE_UNCHECKED_KIND,    /* not from cuMemAlloc, or freed in stream order */
    CAPTURE_UNCHECKED_NO_ROOM, /* allocated with the cache suspended, or memory short */
    CAPTURE_UNCHECKED_BUSY,    /* at its end the GPU was busy, faulted or in a stream capture */
};

enum {
    CAPTURE_FINDING_KERNELS = 8,
    CAPTURE_DIGEST_KERNELS = 3,
    CAPTURE_MAX_DIGESTS = 1000000,
};

/* One per bug, site, stack and culprit. The details are those of the first time. */
struct capture_finding {
    struct capture_record record;
    uint32_t bug;         /* enum capture_bug */
    uint32_t site;        /* of the block; 0 for an unchecked copy */
    uint32_t stack;       /* of the refused copy, or of the launch that did it; otherwise 0 */
    uint32_t freed_stack; /* of the block's free, if it had been freed */
    uint64_t count;
    uint64_t size;   /* of the block; 0 if it is no longer known */
    uint64_t offset; /* in it, of the first wrong byte or of the copy's start */
    uint64_t length; /* of the copy */
    /* Launches while it lived, or for a write after free since then; and their kernels' records,
     * each name once, latest first. With `culprit` set, the write showed right after the first. */
    uint64_t launches;
    uint32_t kernels[CAPTURE_FINDING_KERNELS];
    uint32_t culprit;
    uint32_t unused;
};

/* The contents of a block at its free, or of a copy to the host. They stand in the order in which
 * they were taken. */
struct capture_digest {
    struct capture_record record;
    uint32_t site;    /* of the block; 0 for a copy */
    uint32_t stack;   /* of the copy */
    uint64_t ordinal; /* from 0, among the site's allocations or the stack's copies */
    uint64_t size;
    uint64_t hash;
    uint64_t hash_without_pointers; /* with aligned words that look like addresses taken as 0 */
    uint32_t kernels[CAPTURE_DIGEST_KERNELS]; /* the last ones launched, latest first */
    uint32_t source;                          /* the site of a copy's source, if it is known */
};
