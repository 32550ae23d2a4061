/* Queries about memory get the answers that they would without the cache. To the driver a cached
 * block is still allocated, and a padded one is longer than the program asked for. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "base/settings.h"
#include "cache/current.h"
#include "cache/order.h"
#include "record/ledger.h"

/* Never memory, so the driver answers for it as for any address that it does not know. */
#define NOWHERE 8

/* Far above the driver's own ids, which count up from 1. */
#define FIRST_BUFFER_ID (UINT64_C(1) << 62)

struct view {
    uint64_t address;
    bool hidden; /* in a freed block, or in padding */
    size_t size; /* as requested; 0 where the driver's answers stand */
    uint64_t serial;
};

static bool view_from(uint64_t base, bool share, struct view *view)
{
    global_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, base);
    if (block && (block->padded || block->memory.pool)) {
        view->size = block->memory.size;
        view->serial = block->serial;
        view->hidden = !block->issued || view->address - base >= view->size;
        block->shared |= share && !view->hidden && block->memory.state == POOL_LIVE;
    }
    global_unlock();
    return block != NULL;
}

/* Finds the block at the row's address argument, and hides it from the call if need be. */
static struct view look(const struct call *call, bool share)
{
    /* Behind a barrier, a block is handed out before it has been filled. */
    if (share && settings.options.fill != FILL_NONE) {
        FOR_EACH_CONTEXT (context)
            order_finish_barriers(context);
    }
    struct view view = {.address = call_argument(call, call->hook->arg)};
    if (!view_from(view.address, share, &view))
        view_from(driver_allocation_base(view.address), share, &view);
    if (view.hidden)
        call->frame->registers[call->hook->arg] = NOWHERE;
    return view;
}

static void correct(const struct view *view, CUpointer_attribute attribute, uint64_t *value)
{
    if (!value || !view->size)
        return;
    if (view->hidden) {
        bool echoed = attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER ||
                      attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
        if (echoed && *value == NOWHERE)
            *value = view->address;
    } else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) {
        *value = view->size;
    } else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID && view->serial) {
        *value = FIRST_BUFFER_ID + view->serial;
    }
}

static CUresult query(const struct call *call, unsigned count,
                      const CUpointer_attribute *attributes, uint64_t *const *values)
{
    bool shares = false;
    for (unsigned i = 0; attributes && i < count; i++)
        shares |= attributes[i] == CU_POINTER_ATTRIBUTE_P2P_TOKENS;
    struct view view = look(call, shares);
    CUresult result = call_forward(call);
    for (unsigned i = 0; !result && attributes && values && i < count; i++)
        correct(&view, attributes[i], values[i]);
    return result;
}

CUresult on_pointer_attribute(const struct call *call)
{
    CUpointer_attribute attribute = (CUpointer_attribute)call_argument(call, 1);
    uint64_t *value = call_pointer(call, 0);
    return query(call, 1, &attribute, &value);
}

CUresult on_pointer_attributes(const struct call *call)
{
    return query(call, (unsigned)call_argument(call, 0), call_pointer(call, 1),
                 call_pointer(call, 2));
}

CUresult on_address_range(const struct call *call)
{
    struct view view = look(call, false);
    CUresult result = call_forward(call);
    if (!result)
        correct(&view, CU_POINTER_ATTRIBUTE_RANGE_SIZE, call_pointer(call, 1));
    return result;
}

CUresult on_block_query(const struct call *call)
{
    look(call, false);
    return call_forward(call);
}

CUresult on_block_share(const struct call *call)
{
    look(call, true);
    return call_forward_retrying(call);
}

CUresult on_memory_info(const struct call *call)
{
    size_t *free = call_pointer(call, 0);
    CUresult result = call_forward(call);
    struct context *context = !result && free ? current_context() : NULL;
    if (!context)
        return result;
    global_lock();
    size_t with_cache =
        *free + context->device->budget.releasable + context->device->budget.quarantined;
    *free = with_cache < context->device->budget.total ? with_cache : context->device->budget.total;
    global_unlock();
    return result;
}
