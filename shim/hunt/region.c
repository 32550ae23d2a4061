#include "ground.h"

enum {
    NONE = 15, /* no argument has this index */
};

/* Which argument is which. A row stands for its per-thread twin too. */
static const struct shape {
    enum row row;
    unsigned char to, from, count, unit, pitch, rows, stream;
    unsigned char to_place, from_place;
} shapes[] = {
    {ROW_cuMemcpy, 0, 1, 2, 1, NONE, NONE, NONE, ON_EITHER, ON_EITHER},
    {ROW_cuMemcpyAsync, 0, 1, 2, 1, NONE, NONE, 3, ON_EITHER, ON_EITHER},
    {ROW_cuMemcpyHtoD_v2, 0, 1, 2, 1, NONE, NONE, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemcpyHtoDAsync_v2, 0, 1, 2, 1, NONE, NONE, 3, ON_DEVICE, ON_HOST},
    {ROW_cuMemcpyDtoH_v2, 0, 1, 2, 1, NONE, NONE, NONE, ON_HOST, ON_DEVICE},
    {ROW_cuMemcpyDtoHAsync_v2, 0, 1, 2, 1, NONE, NONE, 3, ON_HOST, ON_DEVICE},
    {ROW_cuMemcpyDtoD_v2, 0, 1, 2, 1, NONE, NONE, NONE, ON_DEVICE, ON_DEVICE},
    {ROW_cuMemcpyDtoDAsync_v2, 0, 1, 2, 1, NONE, NONE, 3, ON_DEVICE, ON_DEVICE},
    {ROW_cuMemcpyPeer, 0, 2, 4, 1, NONE, NONE, NONE, ON_DEVICE, ON_DEVICE},
    {ROW_cuMemcpyPeerAsync, 0, 2, 4, 1, NONE, NONE, 5, ON_DEVICE, ON_DEVICE},
    {ROW_cuMemcpyDtoA_v2, NONE, 2, 3, 1, NONE, NONE, NONE, ON_DEVICE, ON_DEVICE},
    {ROW_cuMemcpyAtoD_v2, 0, NONE, 3, 1, NONE, NONE, NONE, ON_DEVICE, ON_DEVICE},
    {ROW_cuMemcpyAtoH_v2, 0, NONE, 3, 1, NONE, NONE, NONE, ON_HOST, ON_DEVICE},
    {ROW_cuMemcpyAtoHAsync_v2, 0, NONE, 3, 1, NONE, NONE, 4, ON_HOST, ON_DEVICE},
    {ROW_cuMemsetD8_v2, 0, NONE, 2, 1, NONE, NONE, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD16_v2, 0, NONE, 2, 2, NONE, NONE, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD32_v2, 0, NONE, 2, 4, NONE, NONE, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD8Async, 0, NONE, 2, 1, NONE, NONE, 3, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD16Async, 0, NONE, 2, 2, NONE, NONE, 3, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD32Async, 0, NONE, 2, 4, NONE, NONE, 3, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD2D8_v2, 0, NONE, 3, 1, 1, 4, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD2D16_v2, 0, NONE, 3, 2, 1, 4, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD2D32_v2, 0, NONE, 3, 4, 1, 4, NONE, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD2D8Async, 0, NONE, 3, 1, 1, 4, 5, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD2D16Async, 0, NONE, 3, 2, 1, 4, 5, ON_DEVICE, ON_HOST},
    {ROW_cuMemsetD2D32Async, 0, NONE, 3, 4, 1, 4, 5, ON_DEVICE, ON_HOST},
};

static size_t times(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) || product > SIZE_MAX / 4 ? SIZE_MAX / 4
                                                                            : product;
}

size_t region_span(const struct region *region)
{
    if (!region->width || !region->rows || !region->planes)
        return 0;
    return times(region->planes - 1, region->plane_pitch) + times(region->rows - 1, region->pitch) +
           times(region->width, 1);
}

static uintptr_t argument_or(const struct call *call, unsigned index, uintptr_t otherwise)
{
    return index == NONE ? otherwise : call_argument(call, index);
}

static void from_shape(const struct call *call, const struct shape *shape,
                       struct transfer *transfer)
{
    transfer->to = transfer->from = (struct region){
        .width = times(call_argument(call, shape->count), shape->unit),
        .rows = argument_or(call, shape->rows, 1),
        .pitch = argument_or(call, shape->pitch, 0),
        .planes = 1,
    };
    transfer->to.address = argument_or(call, shape->to, 0);
    transfer->to.place = shape->to_place;
    transfer->from.address = argument_or(call, shape->from, 0);
    transfer->from.place = shape->from_place;
    transfer->async = shape->stream != NONE;
    transfer->stream = (CUstream)argument_or(call, shape->stream, 0);
}

static struct region placed(struct region region, CUmemorytype type, const void *host,
                            CUdeviceptr device, size_t x, size_t y, size_t z)
{
    region.place = type == CU_MEMORYTYPE_HOST      ? ON_HOST
                   : type == CU_MEMORYTYPE_UNIFIED ? ON_EITHER
                                                   : ON_DEVICE;
    if (type != CU_MEMORYTYPE_ARRAY)
        region.address = (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + x +
                         y * region.pitch + z * region.plane_pitch;
    return region;
}

/* The structs for two and three dimensions spell their fields alike. */
#define SIDE(c, side, depth, height, z)                                                    \
    placed((struct region){0, (c)->WidthInBytes, (c)->Height, (c)->side##Pitch, (depth),   \
                           (height) * (c)->side##Pitch, ON_DEVICE},                        \
           (c)->side##MemoryType, (c)->side##Host, (c)->side##Device, (c)->side##XInBytes, \
           (c)->side##Y, (z))

bool region_of_call(const struct call *call, struct transfer *transfer)
{
    enum row row = call->row - (call->flags & PER_THREAD ? 1 : 0);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (shapes[i].row == row) {
            from_shape(call, &shapes[i], transfer);
            return true;
        }
    }
    const CUDA_MEMCPY2D *flat = call_pointer(call, 0);
    const CUDA_MEMCPY3D *deep = call_pointer(call, 0);
    bool async = row == ROW_cuMemcpy2DAsync_v2 || row == ROW_cuMemcpy3DAsync_v2;
    *transfer = (struct transfer){.async = async, .stream = async ? call_pointer(call, 1) : NULL};
    if (flat && (row == ROW_cuMemcpy2D_v2 || row == ROW_cuMemcpy2DUnaligned_v2 ||
                 row == ROW_cuMemcpy2DAsync_v2)) {
        transfer->to = SIDE(flat, dst, 1, 0, 0);
        transfer->from = SIDE(flat, src, 1, 0, 0);
        return true;
    }
    if (deep && (row == ROW_cuMemcpy3D_v2 || row == ROW_cuMemcpy3DAsync_v2)) {
        transfer->to = SIDE(deep, dst, deep->Depth, deep->dstHeight, deep->dstZ);
        transfer->from = SIDE(deep, src, deep->Depth, deep->srcHeight, deep->srcZ);
        return true;
    }
    return false;
}
