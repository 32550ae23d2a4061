#include "check/fill.h"

#include "base/settings.h"
#include "cache/clear.h"
#include "cache/order.h"

static void poison_on_host(unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(CLEAR_POISON >> i % 2 * 8);
}

/* A block from the cache is already all poison, if a setting asks for that. */
bool fill_new_block(const struct call *call, const struct block *block)
{
    const struct pool_block *memory = &block->memory;
    enum capture_kind kind = block->site->kind;
    bool poison = settings.options.fill == FILL_POISON, is_new = !block->serial;
    bool guards = settings.options.check == CHECK_GUARD;
    size_t extent = block_extent(block);
    if (kind == CAPTURE_PINNED) {
        if (poison && is_new)
            poison_on_host((unsigned char *)memory->address, extent);
        return false;
    }
    /* Besides a reused block, one that shares a page with the quarantine can hold old bytes. */
    bool stale = block->padded || (kind == CAPTURE_DEVICE && memory->size < POOL_PAGE);
    bool zero = !poison && (settings.options.check == CHECK_DIGEST ||
                            (guards && stale && settings.options.fill == FILL_AUTO));
    if (kind == CAPTURE_ASYNC) {
        CUstream stream = call_stream_used(call);
        if (poison || zero)
            clear_fill(stream, memory->address, memory->size, poison);
        return false;
    }
    bool guarded = guards && extent > memory->size, managed = kind == CAPTURE_MANAGED;
    if (!block->context)
        return false;
    size_t from = zero ? memory->size & ~(size_t)1 : 0; /* the pattern is two bytes long */
    if (is_new && (poison || guarded))
        guarded &= order_fill(block->context, memory->address + from, extent - from, true, managed);
    if (zero)
        order_fill(block->context, memory->address, memory->size, false, managed);
    return guarded;
}
