/* The driver refuses a copy or a memset that leaves its allocation. To it a cached block is still
 * allocated and a padded one is longer, so those are refused here. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "base/settings.h"
#include "cache/current.h"
#include "cache/submit_lock.h"
#include "hooks/alloc.h"
#include "hooks/pageable.h"
#include "record/ledger.h"

enum verdict {
    NO_BLOCK,
    IN_BOUNDS,
    OUT_OF_BOUNDS,
};

/* `runner` is the context whose work the copy is, or NULL if it could be any. */
static enum verdict judge_at(uint64_t base, const struct region *region,
                             const struct context *runner)
{
    global_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, base);
    enum verdict verdict = block ? IN_BOUNDS : NO_BLOCK;
    if (block && block->memory.pool) {
        size_t offset = region->address - base, size = block->memory.size;
        /* Past a pinned block's end the driver sees pageable memory. */
        bool is_pageable = offset >= size && block->site->kind == CAPTURE_PINNED;
        if (!block->issued ||
            (!is_pageable && (offset >= size || region_span(region) > size - offset)))
            verdict = OUT_OF_BOUNDS;
        block->copied_elsewhere |= block->context != runner;
    }
    global_unlock();
    return verdict;
}

static bool is_out_of_bounds(const struct region *region, const struct context *runner)
{
    if (!region->address || !region_span(region) || (region->on_host && !alloc_has_pinned()))
        return false;
    enum verdict verdict = judge_at(region->address, region, runner);
    if (verdict == NO_BLOCK)
        verdict = judge_at(driver_allocation_base(region->address), region, runner);
    return verdict == OUT_OF_BOUNDS;
}

static CUresult check_and_copy(const struct call *call)
{
    struct transfer transfer;
    for (size_t i = 0; settings.options.pool && transfer_of(call, i, &transfer); i++) {
        struct context *runner =
            transfer.is_node ? NULL : current_context_of_stream(transfer.stream);
        /* Without a usable context the driver has another error to give. */
        if (!transfer.is_node && !runner)
            break;
        /* The driver does not check a memset that only goes into a graph. */
        if ((is_out_of_bounds(&transfer.to, runner) || is_out_of_bounds(&transfer.from, runner)) &&
            !(transfer.is_memset && call_only_builds_graph(call)))
            return CUDA_ERROR_INVALID_VALUE;
        if (runner && pageable_stage(call, &transfer, runner))
            return CUDA_SUCCESS;
    }
    return call_forward_retrying(call);
}

CUresult on_copy(const struct call *call)
{
    submit_begin_copy(call->thread, call->hook->flags & SUBMITS ? call_stream_used(call) : NULL);
    CUresult result = check_and_copy(call);
    submit_end_copy(call->thread);
    return result;
}
