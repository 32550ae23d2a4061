// scatter [atomic]: adds weights into bins whose indices repeat. Without atomics some additions are
// lost, no call fails, and the result differs from run to run. To see where:
//
//     gpushim check --repeat 5 -- ./scatter
#include "check.cuh"

#include <cstring>
#include <numeric>
#include <vector>

constexpr int count = 1 << 22, bin_count = 4099, threads = 256;

__global__ void choose_bins(int *indices)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    indices[i] = (i * 2654435761u >> 8) % bin_count;
}

__global__ void scatter_add(int *bins, const int *indices)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    bins[indices[i]] += 1 + i % 7;
}

__global__ void scatter_add_atomically(int *bins, const int *indices)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&bins[indices[i]], 1 + i % 7);
}

int main(int argc, char **argv)
{
    bool atomic = argc == 2 && !strcmp(argv[1], "atomic");
    if (argc > 1 && !atomic) {
        fputs("usage: scatter [atomic]\n", stderr);
        return 2;
    }

    int *indices, *bins;
    std::vector<int> result(bin_count);
    CHECK(cudaMalloc(&indices, count * sizeof(int)));
    CHECK(cudaMalloc(&bins, bin_count * sizeof(int))); // the buffer that differs
    CHECK(cudaMemset(bins, 0, bin_count * sizeof(int)));
    choose_bins<<<count / threads, threads>>>(indices);
    if (atomic)
        scatter_add_atomically<<<count / threads, threads>>>(bins, indices);
    else
        scatter_add<<<count / threads, threads>>>(bins, indices);
    CHECK(cudaMemcpy(result.data(), bins, bin_count * sizeof(int), cudaMemcpyDeviceToHost));
    CHECK(cudaFree(bins));
    CHECK(cudaFree(indices));
    printf("the bins add up to %ld\n", std::accumulate(result.begin(), result.end(), 0L));
}
