// The host reads a __managed__ variable with nothing but cudaFree to wait for its kernel.
#include "check.cuh"

constexpr int steps = 10;

__managed__ int finished;

__global__ void finish_late(int step)
{
    for (long long start = clock64(); clock64() - start < 20000000;) {
    }
    finished = step;
}

int main()
{
    int early = 0;
    for (int step = 1; step <= steps; step++) {
        void *block;
        CHECK(cudaMalloc(&block, 2 << 20));
        finish_late<<<1, 1>>>(step);
        CHECK(cudaFree(block));
        early += finished != step;
    }
    printf("%d of %d frees returned early\n", early, steps);
    return early != 0;
}
