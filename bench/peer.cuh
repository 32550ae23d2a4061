// Another project's allocator, as a plugin, so that the rest of the benchmark runs without it.
#pragma once

#include <cuda_runtime_api.h>

extern "C" void *peer_allocate(size_t bytes, cudaStream_t stream);
extern "C" void peer_free(void *block, size_t bytes, cudaStream_t stream);
