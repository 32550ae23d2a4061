/* Copies, memsets and host functions. An asynchronous copy runs late even with pageable memory,
 * which the real driver may do too. */
#include "model.h"

#include <string.h>

static CUresult run_copy(const struct task *task)
{
    memmove((void *)task->out, (const void *)task->in, task->count);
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

static CUresult copy(uint64_t out, uint64_t in, size_t size, CUstream stream)
{
    return stream_submit(stream, (struct task){run_copy, out, in, size, 0, 0});
}

static CUresult copy_and_wait(uint64_t out, uint64_t in, size_t size)
{
    TRY(copy(out, in, size, NULL));
    work_finish(stream_of(NULL)->last);
    return current()->fault;
}

static CUresult set(CUdeviceptr out, uint32_t word, size_t size, CUstream stream)
{
    REQUIRE(memory_find(out, size));
    if (current()->filler && !stream_of(stream)->capture)
        work_add(stream_of(stream), (struct task){0}, current()->filler);
    return stream_submit(stream, (struct task){run_memset, out, 0, size, word, 0});
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    ENTER(HEALTHY);
    REQUIRE(memory_find(dstDevice, ByteCount));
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

/* From device memory to the host only, without arrays or offsets. */
CUresult cuMemcpy2D(const CUDA_MEMCPY2D *pCopy)
{
    ENTER(HEALTHY);
    const CUDA_MEMCPY2D *c = pCopy;
    REQUIRE(c->srcMemoryType == CU_MEMORYTYPE_DEVICE && c->dstMemoryType == CU_MEMORYTYPE_HOST);
    REQUIRE(memory_find(c->srcDevice, (c->Height - 1) * c->srcPitch + c->WidthInBytes));
    for (size_t y = 0; y < c->Height; y++)
        TRY(copy_and_wait((uintptr_t)c->dstHost + y * c->dstPitch, c->srcDevice + y * c->srcPitch,
                          c->WidthInBytes));
    return CUDA_SUCCESS;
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

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    ENTER(HEALTHY);
    return stream_submit(
        hStream, (struct task){run_host_function, 0, (uintptr_t)fn, 0, (uintptr_t)userData, 0});
}
