/* Arrays and physical memory. They use up the device, but nothing can be stored in them. */
#include "model.h"

enum {
    OBJECTS = 256,
    GRANULARITY = 2 << 20,
};

static struct object {
    size_t size;
    int device;
    unsigned references;
    CUdeviceptr mapped_at;
} objects[OBJECTS];

static CUresult create(struct object **out, size_t size, int device)
{
    for (struct object *object = objects; object < objects + OBJECTS; object++) {
        if (object->references)
            continue;
        TRY(memory_charge(device, size));
        *object = (struct object){.size = size, .device = device, .references = 1};
        *out = object;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult release(struct object *object)
{
    REQUIRE(object && object->references);
    if (!--object->references)
        memory_refund(object->device, object->size);
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    ENTER(HEALTHY | UNSAFE);
    REQUIRE(pAllocateArray->Format == CU_AD_FORMAT_FLOAT);
    size_t size = pAllocateArray->Width * pAllocateArray->Height * pAllocateArray->NumChannels;
    return create((struct object **)pHandle, size * sizeof(float), current()->device);
}

CUresult cuArrayDestroy(CUarray hArray)
{
    ENTER(HEALTHY | UNSAFE);
    return release((struct object *)hArray);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    ENTER(ANY_TIME);
    REQUIRE(!flags && size && size % GRANULARITY == 0);
    struct object *object;
    TRY(create(&object, size, prop->location.id & 0xff));
    *handle = (uintptr_t)object;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(ANY_TIME);
    return release((struct object *)handle);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    static CUdeviceptr unused = 1ULL << 60;
    ENTER(ANY_TIME);
    REQUIRE(!alignment && !addr && !flags && size % GRANULARITY == 0);
    *ptr = unused;
    unused += size;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    ENTER(ANY_TIME);
    REQUIRE(ptr && size);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    ENTER(ANY_TIME);
    struct object *object = (struct object *)handle;
    REQUIRE(!offset && !flags && object->references && !object->mapped_at && size == object->size);
    object->references++;
    object->mapped_at = ptr;
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    ENTER(ANY_TIME);
    for (struct object *object = objects; object < objects + OBJECTS; object++) {
        if (object->mapped_at - ptr < size) {
            object->mapped_at = 0;
            release(object);
        }
    }
    return CUDA_SUCCESS;
}
