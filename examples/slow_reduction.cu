// A pipeline with a slow step that is hard to spot from the host, since launches return at once.
// Run it with GPUSHIM_KERNEL_TIME=on to see which.
#include "check.cuh"

#include <cstdint>
#include <vector>

constexpr int count = 1 << 20, batches = 20, threads = 256;
constexpr size_t bytes = count * sizeof(uint32_t);

__global__ void smooth(uint32_t *out, const uint32_t *in)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] + in[(i + 1) % count];
}

__global__ void square(uint32_t *values)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] *= values[i];
}

// Slow on purpose: one thread adds up every value while the rest of the GPU stands idle.
__global__ void reduce_serially(uint64_t *total, const uint32_t *values)
{
    uint64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    *total += sum;
}

static void process(const std::vector<uint32_t> &batch, uint64_t *total)
{
    uint32_t *raw, *smoothed;
    CHECK(cudaMalloc(&raw, bytes));
    CHECK(cudaMalloc(&smoothed, bytes));
    CHECK(cudaMemcpy(raw, batch.data(), bytes, cudaMemcpyHostToDevice));
    smooth<<<count / threads, threads>>>(smoothed, raw);
    square<<<count / threads, threads>>>(smoothed);
    reduce_serially<<<1, 1>>>(total, smoothed);
    CHECK(cudaFree(raw));
    CHECK(cudaFree(smoothed));
}

int main()
{
    uint64_t *total, found, expected = 0;
    CHECK(cudaMalloc(&total, sizeof *total));
    CHECK(cudaMemset(total, 0, sizeof *total));
    for (uint32_t value = 1; value <= batches; value++) {
        process(std::vector<uint32_t>(count, value), total);
        expected += uint64_t{count} * 4 * value * value;
    }
    CHECK(cudaMemcpy(&found, total, sizeof found, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(total));
    printf("%d batches: the sum is %llu, which is %s\n", batches, (unsigned long long)found,
           found == expected ? "right" : "wrong");
    return found != expected;
}
