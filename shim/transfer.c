#include "transfer.h"

enum layout {
    UNKNOWN,
    LINEAR,    /* `to`, `from` and `count` are arguments */
    FILL,      /* `to` and `count` are, and `unit` is the size of an element */
    FILL_ROWS, /* the same, with a pitch and rows */
    STRUCT_2D, /* from here on, argument `to` points at a description */
    STRUCT_3D,
    BATCH,
    BATCH_3D,  /* of `count` descriptions, or one */
    COPY_NODE, /* from here on, it is for a graph */
    FILL_NODE,
    ANY_NODE,
};

enum {
    NONE = 15, /* no argument has this index */
};

/* Which argument is which. A row stands for its per-thread twin too, and its ARG is the stream. */
static const struct shape {
    unsigned char layout, to, from, count;
    unsigned char to_place, from_place, unit;
} shapes[HOOKED_ROWS] = {
    [ROW_cuMemcpy] = {LINEAR, 0, 1, 2, ON_EITHER, ON_EITHER},
    [ROW_cuMemcpyAsync] = {LINEAR, 0, 1, 2, ON_EITHER, ON_EITHER},
    [ROW_cuMemcpyWithAttributesAsync] = {LINEAR, 0, 1, 2, ON_EITHER, ON_EITHER},
    [ROW_cuMemcpyHtoD_v2] = {LINEAR, 0, 1, 2, ON_DEVICE, ON_HOST},
    [ROW_cuMemcpyHtoDAsync_v2] = {LINEAR, 0, 1, 2, ON_DEVICE, ON_HOST},
    [ROW_cuMemcpyDtoH_v2] = {LINEAR, 0, 1, 2, ON_HOST, ON_DEVICE},
    [ROW_cuMemcpyDtoHAsync_v2] = {LINEAR, 0, 1, 2, ON_HOST, ON_DEVICE},
    [ROW_cuMemcpyDtoD_v2] = {LINEAR, 0, 1, 2, ON_DEVICE, ON_DEVICE},
    [ROW_cuMemcpyDtoDAsync_v2] = {LINEAR, 0, 1, 2, ON_DEVICE, ON_DEVICE},
    [ROW_cuMemcpyPeer] = {LINEAR, 0, 2, 4, ON_DEVICE, ON_DEVICE},
    [ROW_cuMemcpyPeerAsync] = {LINEAR, 0, 2, 4, ON_DEVICE, ON_DEVICE},
    [ROW_cuMemcpyDtoA_v2] = {LINEAR, NONE, 2, 3, ON_DEVICE, ON_DEVICE},
    [ROW_cuMemcpyAtoD_v2] = {LINEAR, 0, NONE, 3, ON_DEVICE, ON_DEVICE},
    [ROW_cuMemcpyHtoA_v2] = {LINEAR, NONE, 2, 3, ON_DEVICE, ON_HOST},
    [ROW_cuMemcpyHtoAAsync_v2] = {LINEAR, NONE, 2, 3, ON_DEVICE, ON_HOST},
    [ROW_cuMemcpyAtoH_v2] = {LINEAR, 0, NONE, 3, ON_HOST, ON_DEVICE},
    [ROW_cuMemcpyAtoHAsync_v2] = {LINEAR, 0, NONE, 3, ON_HOST, ON_DEVICE},
    [ROW_cuMemsetD8_v2] = {FILL, .count = 2, .unit = 1},
    [ROW_cuMemsetD16_v2] = {FILL, .count = 2, .unit = 2},
    [ROW_cuMemsetD32_v2] = {FILL, .count = 2, .unit = 4},
    [ROW_cuMemsetD8Async] = {FILL, .count = 2, .unit = 1},
    [ROW_cuMemsetD16Async] = {FILL, .count = 2, .unit = 2},
    [ROW_cuMemsetD32Async] = {FILL, .count = 2, .unit = 4},
    [ROW_cuMemsetD2D8_v2] = {FILL_ROWS, .count = 3, .unit = 1},
    [ROW_cuMemsetD2D16_v2] = {FILL_ROWS, .count = 3, .unit = 2},
    [ROW_cuMemsetD2D32_v2] = {FILL_ROWS, .count = 3, .unit = 4},
    [ROW_cuMemsetD2D8Async] = {FILL_ROWS, .count = 3, .unit = 1},
    [ROW_cuMemsetD2D16Async] = {FILL_ROWS, .count = 3, .unit = 2},
    [ROW_cuMemsetD2D32Async] = {FILL_ROWS, .count = 3, .unit = 4},
    [ROW_cuMemcpy2D_v2] = {STRUCT_2D, .to = 0},
    [ROW_cuMemcpy2DUnaligned_v2] = {STRUCT_2D, .to = 0},
    [ROW_cuMemcpy2DAsync_v2] = {STRUCT_2D, .to = 0},
    [ROW_cuMemcpy3D_v2] = {STRUCT_3D, .to = 0},
    [ROW_cuMemcpy3DAsync_v2] = {STRUCT_3D, .to = 0},
    [ROW_cuMemcpy3DPeer] = {STRUCT_3D, .to = 0}, /* its contexts are in the reserved fields */
    [ROW_cuMemcpy3DPeerAsync] = {STRUCT_3D, .to = 0},
    [ROW_cuMemcpyBatchAsync] = {BATCH, .count = 3},
    [ROW_cuMemcpyBatchAsync_v2] = {BATCH, .count = 3},
    [ROW_cuMemcpy3DBatchAsync] = {BATCH_3D, .to = 1, .count = 0},
    [ROW_cuMemcpy3DBatchAsync_v2] = {BATCH_3D, .to = 1, .count = 0},
    [ROW_cuMemcpy3DWithAttributesAsync] = {BATCH_3D, .count = NONE},
    [ROW_cuGraphAddMemcpyNode] = {COPY_NODE, .to = 4},
    [ROW_cuGraphMemcpyNodeSetParams] = {COPY_NODE, .to = 1},
    [ROW_cuGraphExecMemcpyNodeSetParams] = {COPY_NODE, .to = 2},
    [ROW_cuGraphAddMemsetNode] = {FILL_NODE, .to = 4},
    [ROW_cuGraphMemsetNodeSetParams] = {FILL_NODE, .to = 1},
    [ROW_cuGraphExecMemsetNodeSetParams] = {FILL_NODE, .to = 2},
    [ROW_cuGraphAddNode] = {ANY_NODE, .to = 4},
    [ROW_cuGraphAddNode_v2] = {ANY_NODE, .to = 5},
    [ROW_cuGraphAddNode_v3] = {ANY_NODE, .to = 5},
    [ROW_cuGraphNodeSetParams] = {ANY_NODE, .to = 1},
    [ROW_cuGraphNodeSetParams_v2] = {ANY_NODE, .to = 1},
    [ROW_cuGraphExecNodeSetParams] = {ANY_NODE, .to = 2},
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

static void describe_copy(struct transfer *transfer, uint64_t to, uint64_t from, size_t size)
{
    transfer->to = (struct region){to, size, .rows = 1, .planes = 1, .place = ON_EITHER};
    transfer->from = (struct region){from, size, .rows = 1, .planes = 1, .place = ON_EITHER};
}

static void describe_fill(struct transfer *transfer, uint64_t to, size_t width, size_t rows,
                          size_t pitch)
{
    transfer->to = (struct region){to, width, rows, pitch, .planes = 1};
    transfer->is_memset = true;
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

static void describe_2d(struct transfer *transfer, const CUDA_MEMCPY2D *copy)
{
    transfer->to = SIDE(copy, dst, 1, 0, 0);
    transfer->from = SIDE(copy, src, 1, 0, 0);
}

static void describe_3d(struct transfer *transfer, const CUDA_MEMCPY3D *copy)
{
    transfer->to = SIDE(copy, dst, copy->Depth, copy->dstHeight, copy->dstZ);
    transfer->from = SIDE(copy, src, copy->Depth, copy->srcHeight, copy->srcZ);
}

/* Beside an array an element may be more than a byte, and the region longer than this. */
static struct region operand(const CUmemcpy3DOperand *side, CUextent3D extent)
{
    if (side->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return (struct region){0};
    size_t pitch = side->op.ptr.rowLength ? side->op.ptr.rowLength : extent.width;
    size_t rows = side->op.ptr.layerHeight ? side->op.ptr.layerHeight : extent.height;
    return (struct region){side->op.ptr.ptr, extent.width,       extent.height, pitch,
                           extent.depth,     times(rows, pitch), ON_EITHER};
}

static bool describe_batch(const struct call *call, size_t number, struct transfer *transfer)
{
    const uint64_t *to = call_pointer(call, 0), *from = call_pointer(call, 1);
    const size_t *sizes = call_pointer(call, 2);
    if (from && sizes)
        describe_copy(transfer, to[number], from[number], sizes[number]);
    return from && sizes;
}

static bool describe_node(struct transfer *transfer, enum layout layout, const void *parameters)
{
    const CUgraphNodeParams *node = parameters;
    if (layout == ANY_NODE && node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        layout = COPY_NODE, parameters = &node->memcpy.copyParams;
    else if (layout == ANY_NODE && node->type == CU_GRAPH_NODE_TYPE_MEMSET)
        layout = FILL_NODE, parameters = &node->memset;
    const CUDA_MEMSET_NODE_PARAMS *fill = parameters;
    if (layout == FILL_NODE)
        describe_fill(transfer, fill->dst, times(fill->width, fill->elementSize), fill->height,
                      fill->pitch);
    if (layout == COPY_NODE)
        describe_3d(transfer, parameters);
    transfer->is_node = true;
    return layout != ANY_NODE;
}

bool transfer_of(const struct call *call, size_t number, struct transfer *transfer)
{
    const struct shape *shape = &shapes[call->row - (call->flags & PER_THREAD ? 1 : 0)];
    bool is_batch = shape->layout == BATCH || shape->layout == BATCH_3D;
    uint64_t to = argument_or(call, shape->to, 0), count = argument_or(call, shape->count, 1);
    if (!shape->layout || number >= (is_batch ? count : 1) || (shape->layout >= STRUCT_2D && !to))
        return false;

    *transfer = (struct transfer){.async = call_index(call) && shape->layout < COPY_NODE};
    transfer->stream =
        call_stream(call, transfer->async ? call_pointer(call, call_index(call)) : NULL);
    const CUDA_MEMCPY3D_BATCH_OP *batch = (const CUDA_MEMCPY3D_BATCH_OP *)to;
    switch (shape->layout) {
    case LINEAR:
        describe_copy(transfer, to, argument_or(call, shape->from, 0), count);
        transfer->to.place = shape->to_place;
        transfer->from.place = shape->from_place;
        return true;
    case FILL:
        describe_fill(transfer, to, times(count, shape->unit), 1, 0);
        return true;
    case FILL_ROWS:
        describe_fill(transfer, to, times(count, shape->unit), call_argument(call, 4),
                      call_argument(call, 1));
        return true;
    case STRUCT_2D:
        describe_2d(transfer, (const void *)to);
        return true;
    case STRUCT_3D:
        describe_3d(transfer, (const void *)to);
        return true;
    case BATCH:
        return describe_batch(call, number, transfer);
    case BATCH_3D:
        transfer->to = operand(&batch[number].dst, batch[number].extent);
        transfer->from = operand(&batch[number].src, batch[number].extent);
        return true;
    default:
        return describe_node(transfer, shape->layout, (const void *)to);
    }
}
