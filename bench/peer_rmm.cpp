// RMM's pool, as of RMM 26.10. It is never destroyed, since that would come after the runtime's own
// end.
#include "peer.cuh"

#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

static auto &pool()
{
    static auto *instance =
        new rmm::mr::pool_memory_resource(rmm::mr::cuda_memory_resource(), 256 << 20);
    return *instance;
}

void *peer_allocate(size_t bytes, cudaStream_t stream)
{
    return pool().allocate(cuda::stream_ref(stream), bytes, rmm::CUDA_ALLOCATION_ALIGNMENT);
}

void peer_free(void *block, size_t bytes, cudaStream_t stream)
{
    pool().deallocate(cuda::stream_ref(stream), block, bytes, rmm::CUDA_ALLOCATION_ALIGNMENT);
}
