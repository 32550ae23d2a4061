// RMM's pool. It is never destroyed, since that would come after the runtime's own end.
#include "peer.cuh"

#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

static auto &pool()
{
    using Upstream = rmm::mr::cuda_memory_resource;
    static auto *instance = new rmm::mr::pool_memory_resource<Upstream>(new Upstream, 256 << 20);
    return *instance;
}

void *peer_allocate(size_t bytes, cudaStream_t stream)
{
    return pool().allocate(rmm::cuda_stream_view(stream), bytes);
}

void peer_free(void *block, size_t bytes, cudaStream_t stream)
{
    pool().deallocate(rmm::cuda_stream_view(stream), block, bytes);
}
