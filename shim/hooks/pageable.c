/* A copy is staged only if the driver is sure to accept it, so every error stays the driver's. */
#include "hooks/pageable.h"

#include "base/readable.h"
#include "base/settings.h"
#include "cache/cache.h"
#include "cache/current.h"
#include "copy/staging.h"

#include <limits.h>

enum {
    /* Up to 2 MiB, the driver's own buffers take an upload without waiting for the device. */
    LEAST_SIZE = 3 << 20,
    LEAST_WIDTH = 256,
    STACK_NEEDED = 32 << 10,
};

static bool is_pageable(uint64_t address)
{
    unsigned type = 0;
    driver_pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    return !type;
}

/* One allocation, or adjoining mappings in one reserved range, of plain memory of this context. */
static bool is_on_device(const struct region *region, const struct context *context, bool written)
{
    uint64_t end = region->address + region_span(region);
    CUdeviceptr base;
    size_t size;
    for (uint64_t at = region->address; at < end; at = base + size) {
        static CUpointer_attribute names[] = {
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        };
        unsigned type = 0, managed = 0, access = 0;
        int ordinal = -1;
        CUcontext owner = NULL;
        uint64_t start = UINT64_MAX;
        void *values[] = {&type, &managed, &ordinal, &owner, &access, &start};
        unsigned needed = written ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
                                  : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
        if (DRIVER(cuPointerGetAttributes)(LENGTH(names), names, values, at) ||
            type != CU_MEMORYTYPE_DEVICE || managed || ordinal != context->device->ordinal ||
            (owner && owner != context->handle) || (access & needed) != needed ||
            start > region->address || DRIVER(cuMemGetAddressRange_v2)(&base, &size, at))
            return false;
    }
    return true;
}

static bool is_well_formed(const struct region *region, bool has_rows)
{
    return region->address && region->width >= LEAST_WIDTH &&
           (!has_rows ||
            (region->type - 1 < CU_MEMORYTYPE_UNIFIED && region->pitch <= INT_MAX &&
             region->x <= region->pitch && region->width <= region->pitch - region->x));
}

static struct copy describe(const struct transfer *transfer, const struct region *host,
                            const struct region *device)
{
    struct copy copy = {
        .upload = host == &transfer->from,
        .host = host->address,
        .device = device->address,
        .width = host->width,
        .rows = host->rows,
        .host_pitch = host->pitch,
        .device_pitch = device->pitch,
        .stream = transfer->stream,
        .async = transfer->async,
    };
    if (copy.rows == 1 || (host->pitch == copy.width && device->pitch == copy.width)) {
        copy.width = copy.host_pitch = copy.device_pitch = copy_size(&copy);
        copy.rows = 1;
    }
    return copy;
}

SLOW static bool stage(const struct call *call, const struct transfer *transfer,
                       struct context *context)
{
    const struct region *to = &transfer->to, *from = &transfer->from;
    bool has_rows = call->hook->shape == SHAPE_STRUCT_2D;
    /* The stream's context must be current itself: a green one has an id of its own. */
    if (context_id(NULL) != context->id || !cache_serves(context) || context->device->reads_host ||
        !is_well_formed(to, has_rows) || !is_well_formed(from, has_rows) ||
        readable_stack_left() < STACK_NEEDED)
        return false;
    bool upload = is_pageable(from->address);
    const struct region *host = upload ? from : to, *device = upload ? to : from;
    uint64_t last = host->address + region_span(host) - 1;
    bool is_as_named = !device->on_host && host->type != CU_MEMORYTYPE_DEVICE;
    if (!is_as_named || last < host->address || !is_pageable(host->address) || !is_pageable(last) ||
        !is_on_device(device, context, upload))
        return false;

    struct copy copy = describe(transfer, host, device);
    return staging_copy(&copy, context, call->thread);
}

/* Kernel times would show the chunks, and not the program's copies. */
bool pageable_stage(const struct call *call, const struct transfer *transfer,
                    struct context *context)
{
    const struct region *from = &transfer->from;
    size_t size;
    return call->hook->flags & STAGES && settings.options.copy_threads &&
           !settings.options.kernel_time &&
           !__builtin_mul_overflow(from->width, from->rows, &size) && size >= LEAST_SIZE &&
           stage(call, transfer, context);
}
