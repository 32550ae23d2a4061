/* The driver refuses a copy or a memset that leaves its allocation. To it a cached block is still
 * allocated and a padded one is longer, so those are refused here. */
#include "handlers.h"

#include "books.h"
#include "ledger.h"
#include "settings.h"
#include "transfer.h"

enum verdict {
    NO_BLOCK,
    SOUND,
    STRAYS,
};

/* `runner` is the context whose work the copy is, or NULL if it could be any. */
static enum verdict judge_at(uint64_t base, const struct region *region,
                             const struct context *runner)
{
    books_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, base);
    enum verdict verdict = block ? SOUND : NO_BLOCK;
    if (block && block->memory.pool) {
        size_t offset = region->address - base, size = block->memory.size;
        /* Past a pinned block's end the driver sees pageable memory. */
        bool is_pageable = offset >= size && block->site->kind == CAPTURE_PINNED;
        if (!block->issued ||
            (!is_pageable && (offset >= size || region_span(region) > size - offset)))
            verdict = STRAYS;
        block->copied_elsewhere |= block->context != runner;
    }
    books_unlock();
    return verdict;
}

static bool strays(const struct region *region, const struct context *runner)
{
    if (!region->address || !region_span(region) || (region->on_host && !context_pins_memory))
        return false;
    enum verdict verdict = judge_at(region->address, region, runner);
    if (verdict == NO_BLOCK)
        verdict = judge_at(allocation_base(region->address), region, runner);
    return verdict == STRAYS;
}

CUresult on_copy(const struct call *call)
{
    struct transfer transfer;
    for (size_t i = 0; settings.options.pool && transfer_of(call, i, &transfer); i++) {
        const struct context *runner = transfer.is_node ? NULL : stream_context(transfer.stream);
        /* Without a sound context the driver has another complaint. */
        if (!transfer.is_node && !runner)
            break;
        /* It does not look at a memset that is only being captured. */
        if ((strays(&transfer.to, runner) || strays(&transfer.from, runner)) &&
            !(transfer.is_memset && transfer.async && was_captured(call, transfer.stream)))
            return CUDA_ERROR_INVALID_VALUE;
    }
    return on_plain(call);
}
