#include "hooks/transfer.h"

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

static bool describe_copy(struct transfer *transfer, uint64_t to, uint64_t from, size_t size,
                          unsigned flags)
{
    transfer->to = (struct region){to, size, .rows = 1, .planes = 1, .on_host = flags & TO_HOST};
    transfer->from =
        (struct region){from, size, .rows = 1, .planes = 1, .on_host = flags & FROM_HOST};
    return true;
}

static bool describe_fill(struct transfer *transfer, uint64_t to, size_t width, size_t rows,
                          size_t pitch)
{
    transfer->to = (struct region){to, width, rows, pitch, .planes = 1};
    return transfer->is_memset = true;
}

static struct region placed(struct region region, CUmemorytype type, const void *host,
                            CUdeviceptr device, size_t x, size_t y, size_t z)
{
    region.on_host = type == CU_MEMORYTYPE_HOST;
    region.type = type;
    region.x = x;
    if (type != CU_MEMORYTYPE_ARRAY)
        region.address = (region.on_host ? (uintptr_t)host : device) + x + y * region.pitch +
                         z * region.plane_pitch;
    return region;
}

/* The structs for two and three dimensions spell their fields alike. */
#define SIDE(c, side, depth, height, z)                                                    \
    placed((struct region){0, (c)->WidthInBytes, (c)->Height, (c)->side##Pitch, (depth),   \
                           (height) * (c)->side##Pitch, .on_host = false},                 \
           (c)->side##MemoryType, (c)->side##Host, (c)->side##Device, (c)->side##XInBytes, \
           (c)->side##Y, (z))

static bool describe_2d(struct transfer *transfer, const CUDA_MEMCPY2D *copy)
{
    transfer->to = SIDE(copy, dst, 1, 0, 0);
    transfer->from = SIDE(copy, src, 1, 0, 0);
    return true;
}

static bool describe_3d(struct transfer *transfer, const CUDA_MEMCPY3D *copy)
{
    transfer->to = SIDE(copy, dst, copy->Depth, copy->dstHeight, copy->dstZ);
    transfer->from = SIDE(copy, src, copy->Depth, copy->srcHeight, copy->srcZ);
    return true;
}

/* Beside an array an element may be more than a byte, and the region longer than this. */
static struct region operand(const CUmemcpy3DOperand *side, CUextent3D extent)
{
    if (side->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return (struct region){0};
    size_t pitch = side->op.ptr.rowLength ? side->op.ptr.rowLength : extent.width;
    size_t rows = side->op.ptr.layerHeight ? side->op.ptr.layerHeight : extent.height;
    return (struct region){side->op.ptr.ptr, extent.width,       extent.height,   pitch,
                           extent.depth,     times(rows, pitch), .on_host = false};
}

static bool describe_operation(struct transfer *transfer, const CUDA_MEMCPY3D_BATCH_OP *copy)
{
    transfer->to = operand(&copy->dst, copy->extent);
    transfer->from = operand(&copy->src, copy->extent);
    return true;
}

static bool describe_node(struct transfer *transfer, enum shape shape, const void *parameters)
{
    const CUgraphNodeParams *node = parameters;
    const CUDA_MEMSET_NODE_PARAMS *fill = parameters;
    *transfer = (struct transfer){.is_node = true};
    if (shape == SHAPE_ANY_NODE && node->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return describe_3d(transfer, &node->memcpy.copyParams);
    if (shape == SHAPE_ANY_NODE && node->type == CU_GRAPH_NODE_TYPE_MEMSET)
        shape = SHAPE_FILL_NODE, fill = (const void *)&node->memset;
    if (shape == SHAPE_FILL_NODE)
        return describe_fill(transfer, fill->dst, times(fill->width, fill->elementSize),
                             fill->height, fill->pitch);
    return shape == SHAPE_COPY_NODE && describe_3d(transfer, parameters);
}

bool transfer_of(const struct call *call, size_t number, struct transfer *transfer)
{
    unsigned flags = call->hook->flags, shape = call->hook->shape, unit = call->hook->unit;
    const uintptr_t *a = call->frame->registers;
    if (!shape || number >= (shape == SHAPE_BATCH ? a[3] : shape == SHAPE_BATCH_3D ? a[0] : 1))
        return false;
    void *node = call_pointer(call, call->hook->arg);
    if (shape >= SHAPE_COPY_NODE)
        return node && describe_node(transfer, shape, node);

    *transfer = (struct transfer){.async = call->hook->stream, .stream = call_stream_used(call)};
    switch (shape) {
    case SHAPE_LINEAR:
        return describe_copy(transfer, a[0], a[1], a[2], flags);
    case SHAPE_PEER:
        return describe_copy(transfer, a[0], a[2], a[4], flags);
    case SHAPE_TO_ARRAY:
        return describe_copy(transfer, 0, a[2], a[3], flags);
    case SHAPE_FROM_ARRAY:
        return describe_copy(transfer, a[0], 0, a[3], flags);
    case SHAPE_FILL:
        return describe_fill(transfer, a[0], times(a[2], unit), 1, 0);
    case SHAPE_FILL_ROWS:
        return describe_fill(transfer, a[0], times(a[3], unit), a[4], a[1]);
    case SHAPE_BATCH:
        return a[0] && a[1] && a[2] &&
               describe_copy(transfer, ((uint64_t *)a[0])[number], ((uint64_t *)a[1])[number],
                             ((size_t *)a[2])[number], flags);
    case SHAPE_BATCH_3D:
        return a[1] && describe_operation(transfer, (CUDA_MEMCPY3D_BATCH_OP *)a[1] + number);
    case SHAPE_ONE_3D:
        return a[0] && describe_operation(transfer, (void *)a[0]);
    case SHAPE_STRUCT_2D:
        return a[0] && describe_2d(transfer, (void *)a[0]);
    default:
        return a[0] && describe_3d(transfer, (void *)a[0]);
    }
}
