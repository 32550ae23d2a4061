/* Allocations that have an address. A cache hit is bookkeeping alone: the free did the ordering. */
#include "handlers.h"

#include "books.h"
#include "cache.h"
#include "clock.h"
#include "ledger.h"
#include "old_bytes.h"
#include "order.h"
#include "session.h"
#include "sites.h"
#include "stopwatch.h"

static int ordinal_of(const struct context *context)
{
    return context ? context->device->ordinal : -1;
}

/* Without a context, the block outlives every one. `id` is the context's when the call began. */
static void record(const struct call *call, struct ledger_entry entry, enum capture_kind kind,
                   int ordinal, uint64_t id)
{
    session_watch_exit();
    books_lock();
    entry.site = sites_site(sites_stack(call->frame), kind, ordinal);
    if (entry.context && entry.context->id != id)
        entry.context = NULL;
    if (!entry.context || entry.size > POOL_MAX_SIZE)
        entry.pool = NULL;
    ledger_add(&entry);
    books_unlock();
}

void record_in_context(const struct call *call, enum capture_kind kind, uint64_t address,
                       size_t size)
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
        record(call, entry, kind, ordinal_of(context), context ? context->id : 0);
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
    if (result != CUDA_ERROR_OUT_OF_MEMORY || (device && !cache_could_supply(device, size)))
        return result;
    return call_retry(call, device ? device->ordinal : ANY_DEVICE);
}

SLOW static CUresult allocate_anew(const struct call *call, enum capture_kind kind,
                                   struct context *context, int pool_index)
{
    struct ledger_entry entry = {
        .size = call_argument(call, 1),
        .context = context,
        .pool = &context->pools[pool_index],
    };
    struct device *device = context->device;
    stopwatch_start();
    books_lock();
    uint64_t id = context->id;
    bool cacheable = order_allows(context);
    size_t extent = cacheable ? pool_capacity_for(entry.pool, entry.size) : entry.size;
    /* Asking the driver what is free costs more than a small block does. */
    bool check_room = cacheable && kind == CAPTURE_DEVICE &&
                      (entry.size > POOL_SMALL_MAX ||
                       device->budget.held + POOL_PAGE > device->budget.held_limit);
    books_unlock();
    bool stale = kind == CAPTURE_DEVICE && old_bytes_ahead(context, extent);

    uint64_t start = clock_now();
    CUresult result = fetch(call, entry.size, &extent, kind == CAPTURE_DEVICE ? device : NULL);
    call->frame->registers[1] = entry.size;
    if (result)
        return result;
    stopwatch_note_miss(clock_now() - start);
    entry.address = *(uint64_t *)call_pointer(call, 0);
    entry.capacity = cacheable ? extent : 0;
    record(call, entry, kind, device->ordinal, id);
    if (stale)
        old_bytes_clear(context, entry.address, entry.size);
    if (kind == CAPTURE_PINNED)
        old_bytes_clear_pinned(entry.address, extent);
    if (check_room && !order.exiting)
        cache_check_room(context);
    return CUDA_SUCCESS;
}

SLOW static CUresult allocate_unpooled(const struct call *call, enum capture_kind kind,
                                       bool may_fit)
{
    stopwatch_start();
    CUresult result = may_fit ? on_plain(call) : call_forward(call);
    uint64_t address = !result && call_pointer(call, 0) ? *(uint64_t *)call_pointer(call, 0) : 0;
    size_t size = call_argument(call, 1);
    if (!address)
        return result;
    record_in_context(call, kind, address, size);
    if (kind == CAPTURE_DEVICE)
        old_bytes_clear_at_exit(address, size);
    if (kind == CAPTURE_PINNED)
        old_bytes_clear_pinned(address, size);
    return CUDA_SUCCESS;
}

static inline CUresult allocate(const struct call *call, enum capture_kind kind, int pool_index)
{
    uint64_t *out = call_pointer(call, 0);
    size_t size = call_argument(call, 1);
    struct context *context = out && size && size <= POOL_MAX_SIZE ? current_context() : NULL;
    if (!context)
        return allocate_unpooled(call, kind, size <= POOL_MAX_SIZE);
    if (kind == CAPTURE_DEVICE && size > context->device->total)
        return allocate_unpooled(call, kind, false);

    books_lock();
    struct stack *stack = sites_stack(call->frame);
    struct pool_block *memory =
        order_allows(context) ? pool_take(&context->pools[pool_index], size) : NULL;
    if (!memory) {
        books_unlock();
        return allocate_anew(call, kind, context, pool_index);
    }
    ledger_reissue(block_of(memory), sites_site(stack, kind, ordinal_of(context)));
    uint64_t address = memory->address;
    books_unlock();
    *out = address;
    return CUDA_SUCCESS;
}

CUresult on_alloc(const struct call *call)
{
    return allocate(call, CAPTURE_DEVICE, DEVICE_POOL);
}

CUresult on_alloc_pinned(const struct call *call)
{
    unsigned flags = call_index(call) ? (unsigned)call_argument(call, call_index(call)) : 0;
    /* Every context can use pinned memory, and a free waits for only one. */
    if (flags & ~PINNED_FLAGS || contexts_alive > 1)
        return allocate_unpooled(call, CAPTURE_PINNED, true);
    return allocate(call, CAPTURE_PINNED, FIRST_PINNED_POOL + (int)flags);
}

CUresult on_alloc_pitched(const struct call *call)
{
    struct context *context = current_context();
    size_t height = call_argument(call, 3), least = call_argument(call, 2) * height;
    bool stale = context && old_bytes_ahead(context, least);
    CUresult result = on_plain(call);
    if (result)
        return result;
    uint64_t address = *(uint64_t *)call_pointer(call, 0);
    size_t size = *(size_t *)call_pointer(call, 1) * height;
    record_in_context(call, CAPTURE_DEVICE, address, size);
    if (address && stale)
        old_bytes_clear(context, address, size);
    else if (address)
        old_bytes_clear_at_exit(address, size);
    return CUDA_SUCCESS;
}

CUresult on_alloc_managed(const struct call *call)
{
    return allocate_unpooled(call, CAPTURE_MANAGED, true);
}

/* A graph allocates at each launch, unseen. All that can be told is whether a free matches it. */
static void note_graph_memory(uint64_t address, size_t size)
{
    call_saw_imports = true;
    books_lock();
    ledger_add(&(struct ledger_entry){.address = address, .size = size});
    books_unlock();
}

static void note_graph_free(uint64_t address)
{
    books_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, address);
    if (block && !block->site && block->memory.state == POOL_LIVE) {
        ledger_return(block);
        ledger_drop(block);
    }
    books_unlock();
}

CUresult on_alloc_async(const struct call *call)
{
    CUresult result = on_plain(call);
    struct ledger_entry entry = {.size = call_argument(call, 1)};
    if (result || !(entry.address = *(uint64_t *)call_pointer(call, 0)))
        return result;
    if (was_captured(call, call_pointer(call, call_index(call)))) {
        note_graph_memory(entry.address, entry.size);
        return result;
    }
    int ordinal = ordinal_of(current_context());
    bool names_a_pool = call_index(call) == 3;
    if (names_a_pool || contexts_alive != 1)
        pointer_attribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, entry.address);
    record(call, entry, CAPTURE_ASYNC, ordinal < 0 ? -1 : ordinal, 0);
    return result;
}

CUresult on_graph_alloc_node(const struct call *call)
{
    const CUDA_MEM_ALLOC_NODE_PARAMS *node = call_pointer(call, 4);
    CUresult result = on_plain(call);
    if (!result)
        note_graph_memory(node->dptr, node->bytesize);
    return result;
}

CUresult on_graph_free_node(const struct call *call)
{
    CUresult result = on_plain(call);
    if (!result)
        note_graph_free(call_argument(call, 4));
    return result;
}

CUresult on_graph_node(const struct call *call)
{
    const CUgraphNodeParams *node = call_pointer(call, call_index(call));
    CUresult result = on_plain(call);
    if (!result && node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        note_graph_memory(node->alloc.dptr, node->alloc.bytesize);
    if (!result && node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        note_graph_free(node->free.dptr);
    return result;
}
