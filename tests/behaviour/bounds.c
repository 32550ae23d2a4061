/* A copy or a memset that leaves its block is refused, in each of its forms. */
#include "behaviour.h"

#define REFUSED(call) EXPECT_EQUAL(call, CUDA_ERROR_INVALID_VALUE)

enum {
    SPAN = 1000,
    FORMS = 12,
    FIRST_UNIFIED = 9, /* from here on, the driver would take a freed block for host memory */
};

static char host[2 * SPAN];

static CUresult add_node(bool memset, CUDA_MEMCPY3D *copy, size_t extra)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphNodeParams fill = {.type = CU_GRAPH_NODE_TYPE_MEMSET,
                              .memset = {copy->dstDevice, 512, 0, 1, 488 + extra, 2, context}};
    OK(cuGraphCreate(&graph, 0));
    CUresult result = memset ? cuGraphAddNode(&node, graph, NULL, NULL, 0, &fill)
                             : cuGraphAddMemcpyNode(&node, graph, NULL, 0, copy, context);
    OK(cuGraphDestroy(graph));
    return result;
}

/* Touches SPAN + `extra` bytes from `at` on. */
static CUresult touch(unsigned form, CUdeviceptr at, size_t extra, CUdeviceptr other)
{
    size_t size = SPAN + extra;
    CUDA_MEMCPY3D deep = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = other,
                          .srcPitch = 256,
                          .srcHeight = 2,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = at,
                          .dstPitch = 256,
                          .dstHeight = 2,
                          .WidthInBytes = 232 + extra,
                          .Height = 2,
                          .Depth = 2};
    CUDA_MEMCPY3D_BATCH_OP operation = {
        .src = {CU_MEMCPY_OPERAND_TYPE_POINTER,
                .op.ptr = {other, .rowLength = 256, .layerHeight = 2}},
        .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {at, .rowLength = 256, .layerHeight = 2}},
        .extent = {232 + extra, 2, 2},
        .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    switch (form) {
    case 0:
        return cuMemcpyHtoD(at, host, size);
    case 1:
        return cuMemcpyDtoHAsync(host, at, size, stream_a);
    case 2:
        return cuMemcpyDtoDAsync(other, at, size, stream_a);
    case 3:
        return cuMemsetD32Async(at, 7, size / 4, stream_a);
    case 4:
        return cuMemsetD2D8(at, 512, 7, 488 + extra, 2);
    case 5:
        return cuMemcpyPeer(at, context, other, context, size);
    case 6:
        return cuMemcpy3D(&deep);
    case 7:
    case 8:
        return add_node(form == 8, &deep, extra);
    case 9:
        return cuMemcpyAsync(other, at, size, stream_a);
    case 10:
        return cuMemcpyBatchAsync(
            (CUdeviceptr[]){other + 8 * KIB, at}, (CUdeviceptr[]){other, other},
            (size_t[]){4, size}, 2,
            &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
            &(size_t){0}, 1, stream_a);
    default:
        return cuMemcpy3DBatchAsync(1, &operation, 0, stream_a);
    }
}

TEST(a_copy_past_a_blocks_end_is_refused, .variants = 2)
{
    size_t size = variant ? LARGE + SPAN : SPAN;
    CUdeviceptr other = allocate(16 * KIB);
    warm(size + 16);
    CUdeviceptr block = allocate(size);
    for (unsigned form = 0; form < FORMS; form++) {
        OK(touch(form, block + size - SPAN, 0, other));
        REFUSED(touch(form, block + size - SPAN, 4, other));
    }
    REFUSED(cuMemcpyHtoD(block + size + 4, host, 4));
    OK(cuMemcpyHtoD(block + size + 4, host, 0));
    expect_report("cache_hits == 1");
}

TEST(a_copy_into_a_freed_block_is_refused, .variants = 2)
{
    size_t size = variant ? LARGE : SMALL;
    CUdeviceptr other = allocate(16 * KIB);
    warm(size);
    CUdeviceptr freed = allocate(size);
    OK(cuMemFree(freed));
    OK(cuCtxSynchronize());
    for (unsigned form = 0; form < FIRST_UNIFIED; form++) {
        REFUSED(touch(form, freed, 0, other));
        REFUSED(touch(form, freed + 512, 0, other));
    }
}

TEST(a_copy_past_a_pinned_blocks_end_is_refused)
{
    char *pinned;
    CUdeviceptr block = allocate(SMALL);
    OK(cuMemAllocHost((void **)&pinned, SPAN));
    OK(cuMemcpyHtoD(block, pinned + 8, SPAN - 8));
    REFUSED(cuMemcpyHtoD(block, pinned + 8, SPAN - 4));
    OK(cuMemcpyHtoD(block, pinned + SPAN + 8, 4)); /* that is pageable memory to the driver */
}

TEST(in_a_capture_a_copy_is_refused_and_a_memset_is_not)
{
    CUgraph graph;
    CUdeviceptr block = allocate(SPAN), other = allocate(SMALL);
    OK(cuStreamBeginCapture(stream_a, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REFUSED(cuMemcpyDtoDAsync(block, other, SPAN + 4, stream_a));
    OK(cuMemsetD8Async(block, 0, SPAN + 4, stream_a));
    OK(cuStreamEndCapture(stream_a, &graph));
    OK(cuGraphDestroy(graph));
}
