/* Calls that end privacy only when they concern memory that the host or another device can reach.
 */
#include "handlers.h"

static bool is_on_device(const CUmemLocation *location)
{
    return !location || location->type == CU_MEM_LOCATION_TYPE_DEVICE;
}

CUresult on_get_global(const struct call *call)
{
    const uint64_t *address = call_pointer(call, 0);
    unsigned managed = 0;
    CUresult result = on_plain(call);
    if (!result && address)
        pointer_attribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, *address);
    if (managed)
        call_end_privacy(call);
    return result;
}

CUresult on_pool_create(const struct call *call)
{
    const CUmemPoolProps *properties = call_pointer(call, 1);
    if (properties && (!is_on_device(&properties->location) ||
                       properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED))
        call_end_privacy(call);
    return on_plain(call);
}

CUresult on_pool_location(const struct call *call)
{
    unsigned index = call_index(call);
    if (!is_on_device(call_pointer(call, index)) ||
        (CUmemAllocationType)call_argument(call, index + 1) != CU_MEM_ALLOCATION_TYPE_PINNED)
        call_end_privacy(call);
    return on_plain(call);
}

CUresult on_set_access(const struct call *call)
{
    const CUmemAccessDesc *grants = call_pointer(call, call_index(call));
    size_t count = grants ? call_argument(call, call_index(call) + 1) : 0;
    const struct context *context = current_context();
    for (size_t i = 0; i < count; i++) {
        if (!is_on_device(&grants[i].location) ||
            (context && grants[i].location.id != context->device->ordinal))
            call_end_privacy(call);
    }
    return on_plain(call);
}
