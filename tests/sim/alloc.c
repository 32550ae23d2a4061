/* Memory that has an address: allocating it, freeing it, and asking about it. */
#include "model.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static CUresult allocate(CUdeviceptr *address, size_t size, enum memory_kind kind)
{
    REQUIRE(address);
    *address = 0;
    REQUIRE(size);
    context_await_frees();
    return memory_allocate(address, size, kind);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    ENTER(HEALTHY | UNSAFE);
    CUresult result = allocate(dptr, bytesize, DEVICE_MEMORY);
    call_yield_to(sim.after_alloc);
    return result;
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned ElementSizeBytes)
{
    ENTER(HEALTHY | UNSAFE);
    REQUIRE(ElementSizeBytes == 4 || ElementSizeBytes == 8 || ElementSizeBytes == 16);
    *pPitch = (WidthInBytes + setup.pitch - 1) / setup.pitch * setup.pitch;
    return allocate(dptr, *pPitch * Height, DEVICE_MEMORY);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
    ENTER(HEALTHY | UNSAFE);
    REQUIRE(flags);
    return allocate(dptr, bytesize, MANAGED_MEMORY);
}

static CUresult allocate_pinned(void **out, size_t size, unsigned flags)
{
    CUdeviceptr address = 0;
    REQUIRE(out);
    if (size) {
        TRY(allocate(&address, size, PINNED_MEMORY));
        memory_find(address, 1)->flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
    }
    *out = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    ENTER(HEALTHY | UNSAFE);
    return allocate_pinned(pp, bytesize, Flags);
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    ENTER(HEALTHY | UNSAFE);
    return allocate_pinned(pp, bytesize, 0);
}

/* All devices share one. Growing it is slow, and a stream's sync empties it. */
static struct {
    uint64_t threshold, reserved, peak;
} async_pool;

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    ENTER(ANY_TIME);
    REQUIRE(dev < DEVICES);
    *pool_out = (void *)&async_pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    return cuDeviceGetDefaultMemPool(pool, dev);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER(ANY_TIME);
    REQUIRE(pool == (void *)&async_pool);
    *(uint64_t *)value = attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD   ? async_pool.threshold
                         : attr == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ? async_pool.peak
                                                                     : async_pool.reserved;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    ENTER(ANY_TIME);
    REQUIRE(pool == (void *)&async_pool && attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    async_pool.threshold = *(uint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    ENTER(HEALTHY);
    stream_of(hStream);
    while (sim.copying)
        call_pause();
    if (bytesize > async_pool.reserved) {
        usleep(1000);
        async_pool.reserved = bytesize;
        async_pool.peak = bytesize > async_pool.peak ? bytesize : async_pool.peak;
    }
    return allocate(dptr, bytesize, ASYNC_MEMORY);
}

static struct allocation *claim(CUdeviceptr address, bool pinned)
{
    struct allocation *allocation = memory_find(address, 1);
    if (!allocation || allocation->base != address || allocation->freeing ||
        (allocation->kind == PINNED_MEMORY) != pinned)
        return NULL;
    allocation->freeing = true;
    return allocation;
}

static CUresult wait_and_free(CUdeviceptr address, bool pinned)
{
    if (!address)
        return CUDA_SUCCESS;
    TRY(current() && current()->id ? current()->fault : CUDA_SUCCESS);
    struct allocation *allocation = claim(address, pinned);
    REQUIRE(allocation);
    CUcontext owner = allocation->context;
    if (allocation->kind != ASYNC_MEMORY) {
        owner->frees_waiting++;
        work_finish(work_mark_context(owner));
        work_finish(allocation->last_copy);
        context_finish_peers(owner);
        owner->frees_waiting--;
        alloc_release_freed(owner, NULL);
    }
    allocation->freeing = false;
    TRY(owner->fault);
    memory_free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    ENTER(UNSAFE);
    call_yield_to(sim.before_free);
    CUresult result = wait_and_free(dptr, false);
    call_yield_to(sim.after_free);
    return result;
}

CUresult cuMemFreeHost(void *p)
{
    ENTER(UNSAFE);
    return wait_and_free((uintptr_t)p, true);
}

static CUresult run_free(const struct task *task)
{
    if (memory_find(task->in, 1))
        memory_free(memory_find(task->in, 1));
    return CUDA_SUCCESS;
}

static struct allocation *freed;

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    ENTER(HEALTHY);
    TRY(setup.pools ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED);
    context_await_frees();
    struct allocation *allocation = claim(dptr, false);
    REQUIRE(allocation);
    if (allocation->kind == ASYNC_MEMORY)
        return stream_submit(hStream, (struct task){.run = run_free, .in = dptr});
    /* It needs no hardware queue, but a context's barrier holds it back. */
    allocation->freed_on = stream_of(hStream);
    if (!work_is_done(current()->barrier))
        work_add(allocation->freed_on, (struct task){0}, allocation->freed_on->last);
    allocation->freed_by = allocation->freed_on->last;
    allocation->next_freed = freed;
    freed = allocation;
    return CUDA_SUCCESS;
}

void alloc_release_freed(CUcontext context, CUstream stream)
{
    if (stream && async_pool.reserved > async_pool.threshold)
        async_pool.reserved = 0;
    for (struct allocation **link = &freed, *allocation; (allocation = *link);) {
        if ((stream ? allocation->freed_on == stream : allocation->context == context) &&
            work_is_done(allocation->freed_by)) {
            *link = allocation->next_freed;
            memory_free(allocation);
        } else {
            link = &allocation->next_freed;
        }
    }
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    ENTER(HEALTHY);
    if (free)
        *free = setup.memory - sim.used[current()->device];
    if (total)
        *total = setup.memory;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    ENTER(CONTEXT);
    const struct allocation *allocation = memory_find(dptr, 1);
    if (!allocation)
        return pbase || psize ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
    if (pbase)
        *pbase = allocation->base;
    if (psize)
        *psize = allocation->size;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned *pFlags, void *p)
{
    ENTER(CONTEXT);
    const struct allocation *allocation = memory_find((uintptr_t)p, 1);
    REQUIRE(allocation && allocation->kind == PINNED_MEMORY);
    *pFlags = allocation->flags;
    return CUDA_SUCCESS;
}

static CUresult answer(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    const struct allocation *block = memory_find(address, 1);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)out = !block ? memory_is_registered(address) * CU_MEMORYTYPE_HOST
                           : block->kind == PINNED_MEMORY ? CU_MEMORYTYPE_HOST
                                                          : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)out = block ? block->context->device : CU_DEVICE_INVALID;
        break;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)out = block ? block->context : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)out = block && block->kind == MANAGED_MEMORY;
        break;
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        *(unsigned *)out = block ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : 0;
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)out = block && block->kind == ASYNC_MEMORY ? &async_pool : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        *(unsigned *)out = block && block->sync_memops;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(uint64_t *)out = block ? block->id : 0;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        if (block)
            *(uint64_t *)out =
                attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE ? block->size : block->base;
        break;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER(ANY_TIME);
    REQUIRE(memory_find(ptr, 1));
    return answer(data, attribute, ptr);
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    ENTER(ANY_TIME);
    for (unsigned i = 0; i < numAttributes; i++)
        TRY(answer(data[i], attributes[i], ptr));
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    ENTER(ANY_TIME);
    REQUIRE(memory_find(ptr, 1) && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    memory_find(ptr, 1)->sync_memops = *(const int *)value;
    return CUDA_SUCCESS;
}

/* A handle names the whole allocation. Its contents travel, as they are at the export, in a file
 * that a child process inherits. */
struct exported {
    int fd;
    size_t size;
};

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    ENTER(HEALTHY);
    const struct allocation *allocation = memory_find(dptr, 1);
    REQUIRE(allocation && allocation->kind == DEVICE_MEMORY);
    struct exported exported = {memfd_create("exported", 0), allocation->size};
    REQUIRE(write(exported.fd, (void *)allocation->base, exported.size) > 0);
    memset(pHandle, 0, sizeof *pHandle);
    memcpy(pHandle, &exported, sizeof exported);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    ENTER(HEALTHY);
    struct exported exported;
    memcpy(&exported, &handle, sizeof exported);
    REQUIRE(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    TRY(allocate(pdptr, exported.size, DEVICE_MEMORY));
    REQUIRE(pread(exported.fd, (void *)*pdptr, exported.size, 0) > 0);
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    ENTER(HEALTHY);
    return wait_and_free(dptr, false);
}
