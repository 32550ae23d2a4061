#include "cache/context.h"

#include "base/lock.h"
#include "base/settings.h"
#include "record/capture_writer.h"
#include "record/ledger.h"

#include <assert.h>
#include <stdlib.h>

/* Stands in for the total of pinned memory. Only the limits on padding depend on it. */
#define PINNED_TOTAL ((size_t)16 << 30)

enum {
    LEAST_GUARD = 256,
};

static struct {
    struct context *_Atomic first;
    atomic_uint alive;
    _Atomic uint64_t ended;
    pthread_rwlock_t lock;
} contexts = {.lock = PTHREAD_RWLOCK_INITIALIZER};

static struct device devices[MAX_DEVICES];
static struct pool_budget pinned_budget;

struct context *contexts_first(void)
{
    return contexts.first;
}

unsigned contexts_count(void)
{
    return contexts.alive;
}

void contexts_lock_exclusive(void)
{
    lock_check_order(LOCK_CONTEXTS);
    pthread_rwlock_wrlock(&contexts.lock);
    lock_note_taken(LOCK_CONTEXTS);
}

void contexts_lock_shared(void)
{
    lock_check_order(LOCK_CONTEXTS);
    pthread_rwlock_rdlock(&contexts.lock);
    lock_note_taken(LOCK_CONTEXTS);
}

bool contexts_try_lock_shared(void)
{
    if (pthread_rwlock_tryrdlock(&contexts.lock) != 0)
        return false;
    lock_note_taken(LOCK_CONTEXTS);
    return true;
}

void contexts_unlock(void)
{
    lock_note_released(LOCK_CONTEXTS);
    pthread_rwlock_unlock(&contexts.lock);
}

static size_t cache_limit(size_t total)
{
    struct option_limit limit = settings.options.cache_limit;
    if (limit.unit == LIMIT_AUTO)
        return POOL_AUTO_LIMIT;
    return (size_t)(limit.unit == LIMIT_BYTES ? limit.value : (double)total * limit.value / 100);
}

struct device *context_device(int ordinal)
{
    return ordinal >= 0 && ordinal < MAX_DEVICES ? &devices[ordinal] : NULL;
}

static struct device *device_for(const struct device_facts *facts)
{
    struct device *device = &devices[facts->ordinal];
    if (!device->budget.total) {
        device->ordinal = facts->ordinal;
        device->integrated = facts->integrated;
        device->reads_host = facts->integrated || facts->reads_host;
        device->least_pitch_unit = 1;
        device->most_pitch_unit = POOL_MAX_SIZE;
        device->frees_async = facts->frees_async;
        device->budget = pool_budget_for(facts->total, cache_limit(facts->total));
    }
    if (!pinned_budget.total) {
        pinned_budget = pool_budget_for(PINNED_TOTAL, settings.options.host_cache_limit);
        pinned_budget.held_limit = SIZE_MAX;
    }
    return device;
}

static void set_up_pools(struct context *context)
{
    const struct options *options = &settings.options;
    bool fills = options->fill != FILL_NONE, guards = options->check == CHECK_GUARD;
    /* A check fills device blocks itself, as it hands them out. */
    bool check_fills = guards || (options->check && options->fill != FILL_POISON);
    context->pools[DEVICE_POOL] = (struct pool){.budget = &context->device->budget,
                                                .clears = fills && !check_fills,
                                                .guard = guards ? LEAST_GUARD : 0};
    struct pool_budget *own = &context->device->budget, *pinned = &pinned_budget;
    if (context->device->integrated && pinned->cache_limit > own->total / 100)
        pinned = own;
    for (int i = FIRST_PINNED_POOL; i < CONTEXT_POOLS; i++)
        context->pools[i] = (struct pool){.budget = pinned, .clears = fills};
}

struct context *context_add(uint64_t id, CUcontext handle, const struct device_facts *facts)
{
    assert(lock_held(LOCK_GLOBAL) && id && context_device(facts->ordinal) && facts->total);
    struct context *context = contexts.first;
    while (context && context->id)
        context = context->next;
    if (!context) {
        context = calloc(1, sizeof *context);
        if (!context) {
            capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
            return NULL;
        }
        context->next = contexts.first;
        context->number = context->next ? context->next->number + 1 : 1;
        contexts.first = context;
    }
    context->handle = handle;
    context->device = device_for(facts);
    context->created = context->releasing = false;
    context->faulted = false;
    context->clearings = 0;
    context->clear_kernel = NULL;
    context->fence.made = context->fence.in_use = false;
    context->fence.stream = NULL;
    context->fence.event = context->fence.probe = NULL;
    set_up_pools(context);
    contexts.alive++;
    context->id = id;
    return context;
}

void context_end(struct context *context, bool exiting)
{
    assert(lock_held(LOCK_GLOBAL) && context->id);
    context->id = 0;
    contexts.ended++;
    contexts.alive--;
    ledger_end_context(context, exiting);
}

/* Before CUDA 12 the driver has no ids. A handle can come back, so the count of ends is mixed in.
 */
SLOW uint64_t context_id_by_handle(CUcontext handle)
{
    if (!handle && (DRIVER(cuCtxGetCurrent)(&handle) || !handle))
        return 0;
    FOR_EACH_CONTEXT (context) {
        uint64_t id = context->id;
        if (id && context->handle == handle)
            return id;
    }
    return (uintptr_t)handle ^ contexts.ended << 48;
}

__attribute__((noinline)) CUresult context_note_result(CUresult result)
{
    if (result == CUDA_SUCCESS || !driver_is_fault(result))
        return result;
    global_lock();
    FOR_EACH_CONTEXT (context)
        context->faulted = true;
    if (!(capture->notes & CAPTURE_NOTE_FAULT))
        capture->fault_code = result;
    capture->notes |= CAPTURE_NOTE_FAULT;
    global_unlock();
    return result;
}

bool context_is_alive(const struct context *context)
{
    uint64_t id = context->id;
    return id && context_id(context->handle) == id;
}

bool context_enter(CUcontext handle, struct visit *visit)
{
    CUcontext current = NULL;
    visit->pushed = DRIVER(cuCtxGetCurrent)(&current) != CUDA_SUCCESS || current != handle;
    return !visit->pushed || DRIVER(cuCtxPushCurrent_v2)(handle) == CUDA_SUCCESS;
}

void context_leave(const struct visit *visit)
{
    CUcontext popped;
    if (visit->pushed)
        DRIVER(cuCtxPopCurrent_v2)(&popped);
}

bool context_visit(const struct context *context, struct visit *visit)
{
    uint64_t id = context->id;
    visit->pushed = false;
    return id && (context_id(NULL) == id ||
                  (context_id(context->handle) == id && context_enter(context->handle, visit)));
}
