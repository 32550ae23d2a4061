// Stream-ordered memory, which the shim records but does not pool.
#include "check.cuh"

constexpr int steps = 100;
constexpr size_t bytes = 1 << 20;

__global__ void increment(int *out, const int *in)
{
    *out = *in + 1;
}

int main()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    int *state;
    CHECK(cudaMallocAsync(&state, bytes, stream));
    CHECK(cudaMemsetAsync(state, 0, bytes, stream));
    for (int step = 0; step < steps; step++) {
        int *next;
        CHECK(cudaMallocAsync(&next, bytes, stream)); // never freed, the last time
        increment<<<1, 1, 0, stream>>>(next, state);
        CHECK(cudaFreeAsync(state, stream));
        state = next;
    }

    int result;
    CHECK(cudaMemcpyAsync(&result, state, sizeof result, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaStreamDestroy(stream));
    printf("counted to %d\n", result);
    return result != steps;
}
