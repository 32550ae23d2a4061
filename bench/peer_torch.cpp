// PyTorch's caching allocator, without Python and without tensors.
#include "peer.cuh"

#include <c10/cuda/CUDACachingAllocator.h>

namespace caching = c10::cuda::CUDACachingAllocator;

void *peer_allocate(size_t bytes, cudaStream_t stream)
{
    [[maybe_unused]] static bool started = (caching::init(c10::cuda::device_count()), true);
    return caching::raw_alloc_with_stream(bytes, stream);
}

void peer_free(void *block, size_t, cudaStream_t)
{
    caching::raw_delete(block);
}
