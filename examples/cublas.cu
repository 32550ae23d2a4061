// A new matrix for every product. cuBLAS allocates for itself too; nothing here leaks.
#include "check.cuh"

#include <algorithm>
#include <cublas_v2.h>
#include <vector>

constexpr int n = 1024, steps = 20;
constexpr size_t bytes = sizeof(float) * n * n;

static float *filled(float value)
{
    std::vector<float> host(n * n, value);
    float *matrix;
    CHECK(cudaMalloc(&matrix, bytes));
    CHECK(cudaMemcpy(matrix, host.data(), bytes, cudaMemcpyHostToDevice));
    return matrix;
}

static float *product(cublasHandle_t blas, const float *a, const float *b)
{
    const float one = 1, zero = 0;
    float *c;
    CHECK(cudaMalloc(&c, bytes));
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n));
    return c;
}

int main()
{
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    float *doubler = filled(2.0f / n);
    float *state = filled(1);
    for (int step = 0; step < steps; step++) {
        float *next = product(blas, doubler, state);
        CHECK(cudaFree(state));
        state = next;
    }

    std::vector<float> result(n * n);
    CHECK(cudaMemcpy(result.data(), state, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(state));
    CHECK(cudaFree(doubler));
    CHECK(cublasDestroy(blas));

    long wrong = n * n - std::count(result.begin(), result.end(), float(1 << steps));
    printf("%d products: %d values of %d, %ld wrong\n", steps, n * n, 1 << steps, wrong);
    return wrong != 0;
}
