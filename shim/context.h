/* The contexts that are alive, with their pools. A context is known by its id: a handle comes back
 * after a reset. */
#pragma once

#include "driver.h"
#include "pool.h"

enum {
    MAX_DEVICES = 64,
    PINNED_FLAGS =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED,

    DEVICE_POOL = 0,
    FIRST_PINNED_POOL, /* plus the flags */
    CONTEXT_POOLS = FIRST_PINNED_POOL + PINNED_FLAGS + 1,
};

struct device {
    int ordinal;
    unsigned in_transit; /* frees and evictions that hold cached blocks outside the books */
    size_t total;
    struct pool_budget budget;
};

/* order.c's part. */
struct fence {
    uint64_t made_for; /* the id of the context that the handles belong to */
    CUstream stream;
    CUfunction kernel; /* clear.c's, once it is loaded */
    CUevent event, probe;
    _Atomic uint64_t owed, paid; /* count frees */
    atomic_uint payers;
};

/* backlog.c's. */
struct backlog {
    atomic_bool in_use;
    uint64_t made_for;
    CUstream stream;
    CUevent now, done;
};

/* Records are reused and never freed, so the list can be walked without a lock. */
struct context {
    _Atomic uint64_t id; /* 0 once it has ended */
    struct context *next;
    _Atomic(CUcontext) handle;
    struct device *_Atomic device;
    bool created;        /* by cuCtxCreate, so not a primary context */
    bool overfull;       /* it was too busy for its last trim, so the driver serves its frees */
    atomic_bool faulted; /* it, or another context: the code does not say whose kernel it was */
    atomic_bool dead;    /* it did */
    _Atomic uint64_t copies_outwaited; /* cache.c's count when the others were last seen idle */
    uint64_t clearings;                /* frees that had to clear device memory with zeros */
    struct fence fence;
    struct backlog backlog;
    struct hunt_ground *_Atomic hunt;
    struct pool pools[CONTEXT_POOLS];
};

extern struct context *_Atomic contexts;
extern atomic_uint contexts_alive;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name
#define FOR_EACH_CONTEXT(name) for (struct context *name = contexts; name; (name) = (name)->next)

/* The id of a context, or of the current one for NULL. 0 if there is none, or it has ended. */
static inline uint64_t context_id(CUcontext handle)
{
    unsigned long long id;
    if (DRIVER(cuCtxGetId))
        return DRIVER(cuCtxGetId)(handle, &id) == CUDA_SUCCESS ? id + 1 : 0;
    /* Before CUDA 12, where nothing is cached and the handle does well enough. */
    if (!handle && DRIVER(cuCtxGetCurrent)(&handle) != CUDA_SUCCESS)
        return 0;
    return (uintptr_t)handle;
}

static inline struct context *context_find(uint64_t id)
{
    FOR_EACH_CONTEXT (context) {
        if (id && context->id == id)
            return context;
    }
    return NULL;
}

/* These need the books. context_add returns NULL without memory. */
struct context *context_add(uint64_t id, CUcontext handle, int ordinal, size_t total);
void context_end(struct context *context, bool exiting);

/* If `result` tells of a fault, the driver serves the contexts from now on. Returns `result`. */
CUresult context_note_result(CUresult result);

/* Makes a context current for the library's own calls. */
struct visit {
    bool pushed;
};
bool context_enter(CUcontext handle, struct visit *visit);
void context_leave(const struct visit *visit);

/* Between these, waits and frees on this thread leave open stream captures intact. */
CUstreamCaptureMode context_relax(void);
void context_unrelax(CUstreamCaptureMode mode);
