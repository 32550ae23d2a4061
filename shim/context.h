/* The contexts that are alive, with their pools. A context is known by its id: a handle comes back
 * after a reset. */
#pragma once

#include "driver.h"
#include "hints.h"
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
    unsigned in_transit;     /* clearings and evictions that hold blocks outside the books */
    unsigned frees;          /* on their way into the cache */
    atomic_int retains;      /* of its primary context, as far as the hooks have seen */
    bool integrated;         /* its memory is the host's */
    atomic_bool frees_async; /* it has cuMemFreeAsync */
    struct pool_budget budget;
};

/* order.c's part. */
struct fence {
    atomic_bool made; /* the next three exist */
    CUstream stream;
    CUevent event, probe;
    atomic_bool in_use;   /* a barrier has been made with `event` */
    atomic_uint spanning; /* calls under way that span the context, and would destroy a capture */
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
    bool created;   /* by cuCtxCreate, so not a primary context */
    bool releasing; /* evicted blocks stay allocated until the fence's stream is synchronized */
    atomic_bool faulted; /* it, or another context: the code does not say whose kernel it was */
    _Atomic uint64_t clearings; /* batches so far */
    _Atomic(CUfunction) clear_kernel;
    struct fence fence;
    struct backlog backlog;
    struct hunt_ground *_Atomic hunt;
    struct pool pools[CONTEXT_POOLS];
};

extern struct context *_Atomic contexts;
extern atomic_uint contexts_alive;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name
#define FOR_EACH_CONTEXT(name) for (struct context *name = contexts; name; (name) = (name)->next)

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
    int ordinal, integrated, frees_async;
    size_t total;
};

/* These need the books. context_add returns NULL without memory. */
struct context *context_add(uint64_t id, CUcontext handle, const struct device_facts *facts);
void context_end(struct context *context, bool exiting);

struct device *context_device(int ordinal); /* NULL if it is out of range */

/* Whether any pinned pool has ever had a block. */
extern atomic_bool context_pins_memory;

/* Makes a context current for the library's own calls. */
struct visit {
    bool pushed;
};
bool context_enter(CUcontext handle, struct visit *visit);
void context_leave(const struct visit *visit);

/* The same, for a context of the list. False if it has ended, also behind the hooks' back. */
bool context_visit(const struct context *context, struct visit *visit);

/* Between these, waits and frees on this thread leave open stream captures intact. */
CUstreamCaptureMode context_relax(void);
void context_unrelax(CUstreamCaptureMode mode);
