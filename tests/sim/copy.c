/* Copies, memsets and host functions. An asynchronous copy of pageable memory runs late if it is
 * small, which the real driver may do too. A large one blocks. */
#include "model.h"

#include <string.h>

enum {
    DRIVERS_BUFFERS = 2 << 20,
};

static CUresult run_copy(const struct task *task)
{
    for (size_t row = 0; row < task->rows; row++)
        memmove((char *)task->out + row * task->out_pitch,
                (const char *)task->in + row * task->in_pitch, task->count);
    return CUDA_SUCCESS;
}

static CUresult run_memset(const struct task *task)
{
    if (!memory_is_mapped(task->out, task->count))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    memory_fill(task->out, (uint32_t)task->value, task->count);
    return CUDA_SUCCESS;
}

static CUresult run_host_function(const struct task *task)
{
    ((CUhostFn)task->in)((void *)task->value);
    return CUDA_SUCCESS;
}

static CUresult copy_rows(struct task task, CUstream stream, bool blocks)
{
    task.run = run_copy;
    TRY(stream_submit(stream, task));
    bool large = task.count * task.rows > DRIVERS_BUFFERS && !stream_of(stream)->capture &&
                 (memory_is_pageable(task.out) || memory_is_pageable(task.in));
    sim.copying += large;
    stream_of(stream)->copying += large;
    if (blocks || large)
        work_finish(stream_of(stream)->last);
    stream_of(stream)->copying -= large;
    sim.copying -= large;
    return current()->fault;
}

static CUresult copy(uint64_t out, uint64_t in, size_t size, CUstream stream)
{
    return copy_rows((struct task){.out = out, .in = in, .count = size, .rows = 1}, stream, false);
}

static CUresult copy_and_wait(uint64_t out, uint64_t in, size_t size)
{
    return copy_rows((struct task){.out = out, .in = in, .count = size, .rows = 1}, NULL, true);
}

static CUresult set(CUdeviceptr out, uint32_t word, size_t size, CUstream stream)
{
    REQUIRE(stream_of(stream)->capture || memory_find(out, size));
    call_yield_to(sim.before_memset);
    while (stream_of(stream)->copying)
        call_pause();
    if (current()->filler && !stream_of(stream)->capture)
        work_add(stream_of(stream), (struct task){0}, current()->filler);
    return stream_submit(stream, (struct task){run_memset, out, .count = size, .value = word});
}

/* An address outside every allocation is taken for pageable memory. */
static bool fits(CUdeviceptr address, size_t size)
{
    return !memory_find(address, 1) || memory_find(address, size);
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    ENTER(HEALTHY);
    REQUIRE(!ByteCount ||
            (memory_find(dstDevice, ByteCount) && fits((uintptr_t)srcHost, ByteCount)));
    return copy_and_wait(dstDevice, (uintptr_t)srcHost, ByteCount);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    ENTER(HEALTHY);
    REQUIRE(memory_find(srcDevice, ByteCount));
    return copy_and_wait((uintptr_t)dstHost, srcDevice, ByteCount);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(memory_find(dstDevice, ByteCount));
    return copy(dstDevice, (uintptr_t)srcHost, ByteCount, hStream);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(memory_find(srcDevice, ByteCount));
    return copy((uintptr_t)dstHost, srcDevice, ByteCount, hStream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(memory_find(dstDevice, ByteCount) && memory_find(srcDevice, ByteCount));
    TRY(copy(dstDevice, srcDevice, ByteCount, hStream));
    memory_find(srcDevice, 1)->last_copy = stream_of(hStream)->last;
    memory_find(dstDevice, 1)->last_copy = stream_of(hStream)->last;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(fits(dst, ByteCount) && fits(src, ByteCount));
    return copy(dst, src, ByteCount, hStream);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    ENTER(HEALTHY);
    REQUIRE(fits(dst, ByteCount) && fits(src, ByteCount));
    return copy_and_wait(dst, src, ByteCount);
}

/* Without arrays. */
static CUresult copy_2d(const CUDA_MEMCPY2D *c, CUstream stream, bool blocks)
{
    uint64_t in = c->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)c->srcHost : c->srcDevice;
    uint64_t out = c->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)c->dstHost : c->dstDevice;
    in += c->srcY * c->srcPitch + c->srcXInBytes;
    out += c->dstY * c->dstPitch + c->dstXInBytes;
    REQUIRE(c->srcXInBytes + c->WidthInBytes <= c->srcPitch &&
            c->dstXInBytes + c->WidthInBytes <= c->dstPitch);
    REQUIRE(c->srcMemoryType != CU_MEMORYTYPE_DEVICE || memory_find(in, 1));
    REQUIRE(c->dstMemoryType != CU_MEMORYTYPE_DEVICE || memory_find(out, 1));
    REQUIRE(fits(in, (c->Height - 1) * c->srcPitch + c->WidthInBytes) &&
            fits(out, (c->Height - 1) * c->dstPitch + c->WidthInBytes));
    struct task task = {.out = out,
                        .in = in,
                        .count = c->WidthInBytes,
                        .rows = c->Height,
                        .out_pitch = c->dstPitch,
                        .in_pitch = c->srcPitch};
    return copy_rows(task, stream, blocks);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *pCopy)
{
    ENTER(HEALTHY);
    return copy_2d(pCopy, NULL, true);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    ENTER(HEALTHY);
    return copy_2d(pCopy, hStream, false);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    ENTER(HEALTHY);
    return set(dstDevice, uc * 0x01010101U, N, hStream);
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(dstDevice % sizeof us == 0);
    return set(dstDevice, us * 0x00010001U, N * sizeof us, hStream);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
    ENTER(HEALTHY);
    return set(dstDevice, ui, N * sizeof ui, hStream);
}

/* The forms from here to the host function check their bounds, and do no work. */

static CUresult check_rows(CUdeviceptr start, size_t pitch, size_t width, size_t rows)
{
    REQUIRE(memory_find(start, (rows - 1) * pitch + width));
    return CUDA_SUCCESS;
}

static CUresult check_3d(const CUDA_MEMCPY3D *c)
{
    size_t rows = (c->Depth - 1) * c->dstHeight + c->Height;
    return check_rows(c->dstDevice + c->dstXInBytes, c->dstPitch, c->WidthInBytes, rows);
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount)
{
    ENTER(HEALTHY);
    REQUIRE(dstContext && srcContext && memory_find(srcDevice, ByteCount));
    return check_rows(dstDevice, 0, ByteCount, 1);
}

CUresult cuMemsetD2D8(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                      size_t Height)
{
    ENTER(HEALTHY);
    (void)uc;
    return check_rows(dstDevice, dstPitch, Width, Height);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D *pCopy)
{
    ENTER(HEALTHY);
    return check_3d(pCopy);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs,
                            CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(attrs && attrsIdxs && numAttrs == 1 && stream_of(hStream));
    for (size_t i = 0; i < count; i++)
        REQUIRE(fits(dsts[i], sizes[i]) && fits(srcs[i], sizes[i]));
    return CUDA_SUCCESS;
}

CUresult cuMemcpy3DBatchAsync(size_t numOps, CUDA_MEMCPY3D_BATCH_OP *opList,
                              unsigned long long flags, CUstream hStream)
{
    ENTER(HEALTHY);
    REQUIRE(numOps == 1 && !flags && stream_of(hStream));
    CUextent3D extent = opList->extent;
    return check_rows(opList->dst.op.ptr.ptr, opList->dst.op.ptr.rowLength, extent.width,
                      (extent.depth - 1) * opList->dst.op.ptr.layerHeight + extent.height);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                              const CUgraphNode *dependencies, size_t numDependencies,
                              const CUDA_MEMCPY3D *copyParams, CUcontext ctx)
{
    ENTER(HEALTHY);
    REQUIRE(phGraphNode && hGraph && !dependencies && !numDependencies && ctx);
    return check_3d(copyParams);
}

CUresult cuGraphAddNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                        const CUgraphEdgeData *dependencyData, size_t numDependencies,
                        CUgraphNodeParams *nodeParams)
{
    ENTER(HEALTHY);
    REQUIRE(phGraphNode && hGraph && !dependencies && !dependencyData && !numDependencies);
    REQUIRE(nodeParams->type == CU_GRAPH_NODE_TYPE_MEMSET);
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &nodeParams->memset;
    return check_rows(fill->dst, fill->pitch, fill->width * fill->elementSize, fill->height);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    ENTER(HEALTHY);
    return stream_submit(hStream, (struct task){run_host_function, .in = (uintptr_t)fn,
                                                .value = (uintptr_t)userData});
}
