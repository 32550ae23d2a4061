/* The contexts that are alive, with their pools. A context is known by its id: a handle comes back
 * after a reset. */
#pragma once

#include "base/hints.h"
#include "driver/driver.h"
#include "pool/pool.h"

enum {
    PINNED_FLAGS =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED,

    DEVICE_POOL = 0,
    FIRST_PINNED_POOL, /* plus the flags */
    CONTEXT_POOLS = FIRST_PINNED_POOL + PINNED_FLAGS + 1,
};

/* Here and in struct context, a comment names the file that owns a field, unless context.c does. */
struct device {
    int ordinal;
    bool integrated;         /* its memory is the host's */
    bool reads_host;         /* it reaches pageable memory as the processor does */
    atomic_bool frees_async; /* evict.c: cuMemFreeAsync works */
    unsigned in_transit;     /* cache.c: clearings and evictions under way */
    unsigned frees;          /* keep.c: frees on their way into the cache */
    atomic_int retains;      /* hooks/contexts.c: of its primary context, as far as we have seen */
    _Atomic uint64_t measured_at;             /* evict.c: when it last asked what is free */
    size_t least_pitch_unit, most_pitch_unit; /* hooks/alloc.c */
    struct pool_budget budget;                /* shared, under the global lock */
};

/* The library's own stream and events in a context. */
struct fence {
    atomic_bool made; /* the next three exist */
    CUstream stream;
    CUevent event, probe;
    atomic_bool in_use; /* a barrier has been made with `event` */
};

struct wait_timer {
    atomic_bool in_use;
    uint64_t made_for; /* the id of the context that the next three belong to */
    CUstream stream;
    CUevent now, done;
};

struct watch_list;

/* Records are reused and never freed, so the list can be walked without a lock. */
struct context {
    _Atomic uint64_t id; /* 0 once it has ended */
    struct context *next;
    unsigned number; /* of the record, from 1 */
    _Atomic(CUcontext) handle;
    struct device *_Atomic device;
    atomic_bool faulted; /* a kernel faulted, in this context or another: errors do not say which */
    bool created;        /* hooks/contexts.c: by cuCtxCreate, so not a primary context */
    bool releasing;      /* evict.c: evicted blocks await a sync of our stream */
    atomic_uint stream_capture_blockers;   /* stream_capture.c */
    _Atomic uint64_t clearings;            /* cache.c: batches so far */
    _Atomic(CUfunction) clear_kernel;      /* cache.c */
    _Atomic uint64_t measured_id;          /* footprint.c */
    struct fence fence;                    /* order.c */
    struct wait_timer wait_timer;          /* wait_timer.c */
    struct watch_list *_Atomic watch_list; /* check/watch.c */
    struct pool pools[CONTEXT_POOLS];
};

/* Of its device, or -1 for no context. */
static inline int context_ordinal(const struct context *context)
{
    return context ? context->device->ordinal : -1;
}

struct context *contexts_first(void);
unsigned contexts_count(void); /* of those that are alive */

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name
#define FOR_EACH_CONTEXT(c) for (struct context *c = contexts_first(); c; (c) = (c)->next)

/* A call that may end a context holds this lock exclusively. The library holds it shared while it
 * makes calls of its own in contexts that the program is not using. */
void contexts_lock_exclusive(void);
void contexts_lock_shared(void);
bool contexts_try_lock_shared(void);
void contexts_unlock(void);

/* If `result` tells of a fault, the driver serves the contexts from now on. Returns `result`. */
CUresult context_note_result(CUresult result);

uint64_t context_id_by_handle(CUcontext handle);

/* The id of a context, or of the current one for NULL. 0 if there is none, or it cannot be used. */
static inline uint64_t context_id(CUcontext handle)
{
    unsigned long long id;
    if (SELDOM(!DRIVER(cuCtxGetId)))
        return context_id_by_handle(handle);
    CUresult result = DRIVER(cuCtxGetId)(handle, &id);
    return result && context_note_result(result) ? 0 : id + 1;
}

static inline struct context *context_find(uint64_t id)
{
    FOR_EACH_CONTEXT (context) {
        if (id && context->id == id)
            return context;
    }
    return NULL;
}

struct device_facts {
    int ordinal, integrated, reads_host, frees_async;
    size_t total;
};

/* These need the global lock. context_add returns NULL without memory. */
struct context *context_add(uint64_t id, CUcontext handle, const struct device_facts *facts);
void context_end(struct context *context, bool exiting);

struct device *context_device(int ordinal); /* NULL if it is out of range */

/* False if it has ended, even without the hooks having seen that. Asks the driver. */
bool context_is_alive(const struct context *context);

/* Makes a context current for the library's own calls. */
struct visit {
    bool pushed;
};
bool context_enter(CUcontext handle, struct visit *visit);
void context_leave(const struct visit *visit);

/* The same, for a context of the list. False if it is not alive. */
bool context_visit(const struct context *context, struct visit *visit);
