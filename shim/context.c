#include "context.h"

#include "books.h"
#include "capture.h"
#include "ledger.h"
#include "settings.h"

#include <assert.h>
#include <stdlib.h>

enum {
    PINNED_PADDING_LIMIT = 256 << 20,
    LEAST_GUARD = 256,
};

struct context *_Atomic contexts;
atomic_uint contexts_alive;

static struct device devices[MAX_DEVICES];
static struct pool_budget pinned_budget = {.padding_limit = PINNED_PADDING_LIMIT,
                                           .held_limit = SIZE_MAX};

static size_t cache_limit(size_t total)
{
    struct option_limit limit = settings.options.cache_limit;
    if (limit.unit == LIMIT_AUTO)
        return POOL_AUTO_LIMIT;
    return (size_t)(limit.unit == LIMIT_BYTES ? limit.value : (double)total * limit.value / 100);
}

/* A check fills its blocks itself, as it hands them out. */
static enum pool_zeros device_zeros(void)
{
    const struct options *options = &settings.options;
    if (options->fill == FILL_POISON && options->check != CHECK_GUARD)
        return POOL_ZEROS_ALL;
    return options->fill == FILL_AUTO && !options->check ? POOL_ZEROS_LIKE_DRIVER : POOL_ZEROS_NONE;
}

static struct device *device_at(int ordinal, size_t total)
{
    struct device *device = &devices[ordinal];
    if (!device->total) {
        device->ordinal = ordinal;
        device->total = total;
        device->budget = pool_budget_for(total);
        device->budget.cache_limit = cache_limit(total);
    }
    return device;
}

struct context *context_add(uint64_t id, CUcontext handle, int ordinal, size_t total)
{
    assert(books_held() && id && ordinal >= 0 && ordinal < MAX_DEVICES && total);
    struct context *context = contexts;
    while (context && context->id)
        context = context->next;
    if (!context) {
        context = calloc(1, sizeof *context);
        if (!context) {
            capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
            return NULL;
        }
        context->next = contexts;
        contexts = context;
    }
    struct device *device = device_at(ordinal, total);
    context->handle = handle;
    context->device = device;
    context->created = context->overfull = false;
    context->faulted = context->dead = false;
    context->clearings = 0;

    bool fill = settings.options.fill != FILL_NONE;
    pinned_budget.cache_limit = settings.options.host_cache_limit;
    pool_init(&context->pools[DEVICE_POOL], &device->budget, device_zeros());
    context->pools[DEVICE_POOL].guard = settings.options.check == CHECK_GUARD ? LEAST_GUARD : 0;
    for (int i = FIRST_PINNED_POOL; i < CONTEXT_POOLS; i++)
        pool_init(&context->pools[i], &pinned_budget, fill ? POOL_ZEROS_ALL : POOL_ZEROS_NONE);
    contexts_alive++;
    context->id = id;
    return context;
}

void context_end(struct context *context, bool exiting)
{
    assert(books_held() && context->id);
    context->id = 0;
    context->fence.paid = context->fence.owed;
    contexts_alive--;
    ledger_end_context(context, exiting);
}

__attribute__((noinline)) CUresult context_note_result(CUresult result)
{
    if (result == CUDA_SUCCESS || !driver_is_fault(result))
        return result;
    books_lock();
    FOR_EACH_CONTEXT (context)
        context->faulted = true;
    if (!(capture->notes & CAPTURE_NOTE_FAULT))
        capture->fault_code = result;
    capture->notes |= CAPTURE_NOTE_FAULT;
    books_unlock();
    return result;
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

CUstreamCaptureMode context_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
    return mode;
}

void context_unrelax(CUstreamCaptureMode mode)
{
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        DRIVER(cuThreadExchangeStreamCaptureMode)(&mode);
}
