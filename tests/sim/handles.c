/* Objects that are nothing but a handle to release. */
#include "model.h"

#include <stdlib.h>

/* As on the real driver, textures and surfaces are each numbered from 1 in every context. */
static CUresult add_number(uint64_t *in_use, unsigned long long *number)
{
    REQUIRE(~*in_use);
    *number = (unsigned)__builtin_ctzll(~*in_use) + 1;
    *in_use |= UINT64_C(1) << (*number - 1);
    return CUDA_SUCCESS;
}

static CUresult remove_number(uint64_t *in_use, unsigned long long number)
{
    REQUIRE(number - 1 < 64 && *in_use >> (number - 1) & 1);
    *in_use ^= UINT64_C(1) << (number - 1);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *pTexObject, const CUDA_RESOURCE_DESC *pResDesc,
                           const CUDA_TEXTURE_DESC *pTexDesc,
                           const CUDA_RESOURCE_VIEW_DESC *pResViewDesc)
{
    ENTER(HEALTHY);
    REQUIRE(pResDesc && pTexDesc && !pResViewDesc);
    return add_number(&current()->textures, pTexObject);
}

CUresult cuTexObjectDestroy(CUtexObject texObject)
{
    ENTER(HEALTHY | UNSAFE);
    return remove_number(&current()->textures, texObject);
}

CUresult cuSurfObjectCreate(CUsurfObject *pSurfObject, const CUDA_RESOURCE_DESC *pResDesc)
{
    ENTER(HEALTHY);
    REQUIRE(pResDesc);
    return add_number(&current()->surfaces, pSurfObject);
}

CUresult cuSurfObjectDestroy(CUsurfObject surfObject)
{
    ENTER(HEALTHY);
    return remove_number(&current()->surfaces, surfObject);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    ENTER(ANY_TIME);
    REQUIRE(poolProps);
    *pool = zeroed(1);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER(ANY_TIME);
    free(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    ENTER(HEALTHY);
    REQUIRE(p && bytesize && Flags <= CU_MEMHOSTREGISTER_PORTABLE);
    memory_register((uintptr_t)p, bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p)
{
    ENTER(HEALTHY);
    REQUIRE(p);
    memory_unregister((uintptr_t)p);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned initialRefcount, unsigned flags)
{
    ENTER(ANY_TIME);
    REQUIRE(ptr && destroy && initialRefcount && flags);
    *object_out = ptr;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned count)
{
    ENTER(ANY_TIME);
    REQUIRE(object && count);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count)
{
    ENTER(ANY_TIME);
    REQUIRE(object && count);
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER(HEALTHY);
    REQUIRE(limit == CU_LIMIT_STACK_SIZE && value);
    return memory_take_hidden_need(current()->device);
}
