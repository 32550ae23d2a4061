// A runtime-API program that allocates a temporary at every step, and leaks at two lines.
#include "check.cuh"

#include <algorithm>
#include <vector>

constexpr int count = 1 << 19, steps = 500, threads = 256;
constexpr size_t bytes = count * sizeof(int);

__global__ void rotate_and_add(int *out, const int *in, int term)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[(i + 1) % count] + term;
}

static void advance(int *state)
{
    int *scratch;
    CHECK(cudaMalloc(&scratch, bytes));
    rotate_and_add<<<count / threads, threads>>>(scratch, state, 1);
    rotate_and_add<<<count / threads, threads>>>(state, scratch, 2);
    CHECK(cudaFree(scratch));
}

static void save_checkpoint(const int *state)
{
    int *copy;
    CHECK(cudaMalloc(&copy, 4096)); // never freed
    CHECK(cudaMemcpy(copy, state, 4096, cudaMemcpyDeviceToDevice));
}

int main()
{
    int *state;
    CHECK(cudaMalloc(&state, bytes)); // never freed
    CHECK(cudaMemset(state, 0, bytes));
    for (int step = 1; step <= steps; step++) {
        advance(state);
        if (step % 100 == 0)
            save_checkpoint(state);
    }

    std::vector<int> result(count);
    CHECK(cudaMemcpy(result.data(), state, bytes, cudaMemcpyDeviceToHost));
    long wrong = count - std::count(result.begin(), result.end(), 3 * steps);
    printf("%d steps: %d values of %d, %ld wrong\n", steps, count, 3 * steps, wrong);
    return wrong != 0;
}
