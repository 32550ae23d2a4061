/* Allocations that have an address. A cache hit makes no driver call, since the free has waited. */
#include "hooks/alloc.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/cache.h"
#include "cache/current.h"
#include "cache/evict.h"
#include "cache/idle_trim.h"
#include "cache/pinned.h"
#include "cache/trim.h"
#include "exit/teardown.h"
#include "hooks/handlers.h"
#include "record/ledger.h"
#include "record/stopwatch.h"
#include "stack/sites.h"

#define MOST_SIDE ((size_t)1 << 30) /* of pitched memory; beyond it the driver may have limits */

static atomic_bool has_pinned;

bool alloc_has_pinned(void)
{
    return has_pinned;
}

/* Without a context, the block outlives every one. `id` is the context's when the call began. */
static void record(const struct call *call, struct ledger_entry entry, enum capture_kind kind,
                   int ordinal, uint64_t id)
{
    teardown_watch();
    struct stack *stack = stacks_find_and_lock(call->frame);
    entry.site = sites_find(stack, kind, ordinal);
    if (entry.context && entry.context->id != id)
        entry.context = NULL;
    if (!entry.context || entry.size > POOL_MAX_SIZE)
        entry.pool = NULL;
    ledger_add(&entry);
    global_unlock();
}

void alloc_record(const struct call *call, enum capture_kind kind, uint64_t address, size_t size)
{
    struct context *context = current_context();
    struct ledger_entry entry = {
        .space = kind == CAPTURE_ARRAY ? LEDGER_ARRAYS : LEDGER_ADDRESSES,
        .address = address,
        .size = size,
        .context = context,
        /* It is never cached, but it shares pages and the device with those that are. */
        .pool = context && kind == CAPTURE_DEVICE ? &context->pools[DEVICE_POOL] : NULL,
    };
    if (address)
        record(call, entry, kind, context_ordinal(context), context ? context->id : 0);
}

/* Asks the driver for `*capacity` bytes, or for less if that is all it has. */
static CUresult fetch(const struct call *call, size_t size, size_t *capacity,
                      const struct device *device)
{
    call->frame->registers[1] = *capacity;
    CUresult result = call_forward(call);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && *capacity > pool_footprint(size)) {
        call->frame->registers[1] = *capacity = pool_footprint(size);
        result = call_forward(call);
    }
    if (result != CUDA_ERROR_OUT_OF_MEMORY || (device && !evict_could_supply(device, size)))
        return result;
    return call_retry(call, device ? device->ordinal : ANY_DEVICE);
}

static inline bool take_cached(const struct call *call, enum capture_kind kind,
                               struct context *context, struct pool *pool)
{
    struct stack *stack = stacks_find_and_lock(call->frame);
    struct pool_block *memory =
        cache_serves(context) ? pool_take(pool, call_argument(call, 1)) : NULL;
    uint64_t address = memory ? memory->address : 0;
    struct pinned_span stale = {0};
    if (memory && kind == CAPTURE_PINNED) {
        struct pinned_span writable = pinned_unprotect(address, memory->size);
        stale = pinned_is_cleared_by_host(memory) ? writable : stale;
    }
    if (memory)
        ledger_reissue(block_of(memory), sites_find(stack, kind, context->device->ordinal));
    global_unlock();
    pinned_clear(stale);
    if (address)
        *(uint64_t *)call_pointer(call, 0) = address;
    return address;
}

/* Pinned pools of different flags share pages, which the cache keeps mapped as they were left. */
static void renew_if_small(uint64_t address, size_t size)
{
    if (size >= POOL_PAGE || !settings.options.pool)
        return;
    global_lock();
    struct pinned_span writable = pinned_unprotect(address, size);
    global_unlock();
    pinned_clear(writable);
}

SLOW static CUresult allocate_anew(const struct call *call, enum capture_kind kind,
                                   struct context *context, struct pool *pool)
{
    struct ledger_entry entry = {.size = call_argument(call, 1), .context = context, .pool = pool};
    struct device *device = context->device;
    stopwatch_start();
    global_lock();
    uint64_t id = context->id;
    bool cacheable = cache_serves(context);
    size_t extent = cacheable ? pool_capacity_for(pool, entry.size) : entry.size;
    const struct pool_budget *budget = pool->budget;
    size_t held = budget->held + pool_footprint(extent);
    bool lacks_room = held > budget->held_limit;
    bool needs_cache = lacks_room && held - budget->held_limit > budget->total / POOL_RESERVE_SHARE;
    global_unlock();
    /* Only an allocation that needs the cache's memory waits for its clearing. */
    if (cacheable && cache_finish_clearing(context, pool, needs_cache) &&
        take_cached(call, kind, context, pool))
        return CUDA_SUCCESS;

    CUresult result = fetch(call, entry.size, &extent, kind == CAPTURE_DEVICE ? device : NULL);
    call->frame->registers[1] = entry.size;
    if (result)
        return result;
    entry.address = *(uint64_t *)call_pointer(call, 0);
    entry.capacity = cacheable ? extent : 0;
    if (kind == CAPTURE_PINNED)
        renew_if_small(entry.address, extent);
    record(call, entry, kind, device->ordinal, id);
    if (kind == CAPTURE_PINNED) {
        has_pinned = true;
    } else if (cacheable && !state_exiting() && (entry.size > POOL_PAGE / 2 || lacks_room)) {
        /* Asking the driver what is free costs more than a small block does. Our own allocations
         * do not change the answer's use, so a burst of them asks once. */
        if (lacks_room || clock_now() - device->measured_at > MILLISECOND)
            evict_measure(device);
        trim_pool(context, pool, false);
    }
    global_lock();
    bool wants_more = budget->wants_more;
    global_unlock();
    if (wants_more && cacheable)
        idle_trim_start();
    return CUDA_SUCCESS;
}

SLOW static CUresult allocate_unpooled(const struct call *call, enum capture_kind kind,
                                       bool may_fit)
{
    stopwatch_start();
    CUresult result = may_fit ? call_forward_retrying(call) : call_forward(call);
    uint64_t address = !result && call_pointer(call, 0) ? *(uint64_t *)call_pointer(call, 0) : 0;
    if (address && kind == CAPTURE_PINNED)
        renew_if_small(address, call_argument(call, 1));
    if (address)
        alloc_record(call, kind, address, call_argument(call, 1));
    return result;
}

static inline CUresult allocate(const struct call *call, enum capture_kind kind, int pool_index)
{
    size_t size = call_argument(call, 1);
    struct context *context =
        call_pointer(call, 0) && size && size <= POOL_MAX_SIZE ? current_context() : NULL;
    if (!context)
        return allocate_unpooled(call, kind, size <= POOL_MAX_SIZE);
    if (kind == CAPTURE_DEVICE && size > context->device->budget.total)
        return allocate_unpooled(call, kind, false);
    struct pool *pool = &context->pools[pool_index];
    return take_cached(call, kind, context, pool) ? CUDA_SUCCESS
                                                  : allocate_anew(call, kind, context, pool);
}

CUresult on_alloc(const struct call *call)
{
    return allocate(call, CAPTURE_DEVICE, DEVICE_POOL);
}

CUresult on_alloc_pinned(const struct call *call)
{
    unsigned flags = call->hook->arg ? (unsigned)call_argument(call, call->hook->arg) : 0;
    if (flags & ~PINNED_FLAGS)
        return allocate_unpooled(call, CAPTURE_PINNED, true);
    return allocate(call, CAPTURE_PINNED, FIRST_PINNED_POOL + (int)flags);
}

/* The driver rounds a width up to a power of two that it does not state. Each pitch that it gives
 * narrows that down. */
static void learn_pitch(struct device *device, size_t width, size_t pitch)
{
    global_lock();
    while (device->least_pitch_unit <= pitch - width)
        device->least_pitch_unit *= 2;
    while (pitch % device->most_pitch_unit)
        device->most_pitch_unit /= 2;
    global_unlock();
}

/* 0 while that is in doubt. */
static size_t known_pitch(const struct device *device, size_t width)
{
    global_lock();
    size_t least = device->least_pitch_unit, most = device->most_pitch_unit;
    global_unlock();
    size_t pitch = (width + least - 1) & -least;
    return least <= most && pitch % most == 0 ? pitch : 0;
}

CUresult on_alloc_pitched(const struct call *call)
{
    size_t *pitch = call_pointer(call, 1), width = call_argument(call, 2);
    size_t height = call_argument(call, 3);
    unsigned element = (unsigned)call_argument(call, 4);
    bool is_plain = call_pointer(call, 0) && pitch && width - 1 < MOST_SIDE &&
                    height - 1 < MOST_SIDE && (element == 4 || element == 8 || element == 16) &&
                    !settings.options.check;
    struct context *context = is_plain ? current_context() : NULL;
    size_t known = context && cache_serves(context) ? known_pitch(context->device, width) : 0;
    if (known) {
        struct call linear = *call;
        linear.function = driver_next[ROW_cuMemAlloc_v2];
        call->frame->registers[1] = known * height;
        *pitch = known;
        return on_alloc(&linear);
    }
    CUresult result = call_forward_retrying(call);
    if (result || !pitch)
        return result;
    if (context)
        learn_pitch(context->device, width, *pitch);
    alloc_record(call, CAPTURE_DEVICE, *(uint64_t *)call_pointer(call, 0), *pitch * height);
    return result;
}

CUresult on_alloc_managed(const struct call *call)
{
    return allocate_unpooled(call, CAPTURE_MANAGED, true);
}

void alloc_record_in_graph(uint64_t address, size_t size)
{
    ledger_note_imports();
    global_lock();
    ledger_add(&(struct ledger_entry){.address = address, .size = size});
    global_unlock();
}

void alloc_record_async(const struct call *call, uint64_t address, int ordinal)
{
    struct ledger_entry entry = {.address = address, .size = call_argument(call, 1)};
    record(call, entry, CAPTURE_ASYNC, ordinal, 0);
}
