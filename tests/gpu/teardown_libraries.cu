// A global object destroys its cuBLAS and cuFFT handles after the driver's teardown.
#include "check.cuh"

#include <cublas_v2.h>
#include <cufft.h>

static struct Handles {
    cublasHandle_t blas;
    cufftHandle plan;

    ~Handles()
    {
        printf("cublasDestroy gave %d\n", cublasDestroy(blas));
        printf("cufftDestroy gave %d\n", cufftDestroy(plan));
    }
} handles;

int main()
{
    return cublasCreate(&handles.blas) || cufftPlan1d(&handles.plan, 100003, CUFFT_C2C, 4);
}
