// libraries LIBRARY [forget-free|forget-destroy]
// Without a second argument nothing leaks, whatever the library keeps for itself.
#include "check.cuh"

#include <cstring>
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <map>
#include <string>
#include <vector>
#ifdef HAS_CUDNN
#include <cudnn.h>
#endif
#ifdef HAS_NCCL
#include <nccl.h>
#endif

constexpr int n = 500;

static void multiply(float *matrix, bool destroy)
{
    const float one = 1, zero = 0;
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas)); // cublas forget-destroy
    CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, matrix, n, matrix, n, &zero,
                      matrix + n * n, n));
    float norm;
    CHECK(cublasSnrm2(blas, n * n, matrix, 1, &norm));
    if (destroy)
        CHECK(cublasDestroy(blas));
}

static void transform(float *matrix, bool destroy)
{
    cufftHandle plan;
    cufftComplex *data = reinterpret_cast<cufftComplex *>(matrix);
    CHECK(cufftPlan1d(&plan, n * n, CUFFT_C2C, 1)); // cufft forget-destroy
    CHECK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    CHECK(cudaDeviceSynchronize());
    if (destroy)
        CHECK(cufftDestroy(plan));
}

static void factorise(float *matrix, bool destroy)
{
    cusolverDnHandle_t solver;
    int size, *info;
    float *work;
    CHECK(cusolverDnCreate(&solver)); // cusolver forget-destroy
    CHECK(cusolverDnSgetrf_bufferSize(solver, n, n, matrix, n, &size));
    CHECK(cudaMalloc(&work, sizeof(float) * size));
    CHECK(cudaMalloc(&info, sizeof(int) * (n + 1)));
    CHECK(cusolverDnSgetrf(solver, n, n, matrix, n, work, info + 1, info));
    CHECK(cudaFree(info));
    CHECK(cudaFree(work));
    if (destroy)
        CHECK(cusolverDnDestroy(solver));
}

static void randomise(float *matrix, bool destroy)
{
    curandGenerator_t generator;
    CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    CHECK(curandGenerateUniform(generator, matrix, n)); // curand forget-destroy
    if (destroy)
        CHECK(curandDestroyGenerator(generator));
}

static void count_nonzeros(float *matrix, bool destroy)
{
    cusparseHandle_t sparse;
    cusparseMatDescr_t description;
    int total, *by_row = reinterpret_cast<int *>(matrix + n * n);
    CHECK(cusparseCreate(&sparse));
    CHECK(cusparseCreateMatDescr(&description));
    CHECK(
        cusparseSnnz(sparse, CUSPARSE_DIRECTION_ROW, n, n, description, matrix, n, by_row, &total));
    if (destroy)
        CHECK(cusparseDestroy(sparse));
}

#ifdef HAS_CUDNN
static void soften(float *matrix, bool destroy)
{
    const float one = 1, zero = 0;
    cudnnHandle_t network;
    cudnnTensorDescriptor_t shape;
    CHECK(cudnnCreate(&network)); // cudnn forget-destroy
    CHECK(cudnnCreateTensorDescriptor(&shape));
    CHECK(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, n, 1, 1));
    CHECK(cudnnSoftmaxForward(network, CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_MODE_INSTANCE, &one, shape,
                              matrix, &zero, shape, matrix + n * n));
    if (destroy)
        CHECK(cudnnDestroy(network));
}
#endif

#ifdef HAS_NCCL
static void reduce(float *matrix, bool destroy)
{
    ncclUniqueId id;
    ncclComm_t group;
    CHECK(ncclGetUniqueId(&id));
    CHECK(ncclCommInitRank(&group, 1, id, 0)); // nccl forget-destroy
    CHECK(ncclAllReduce(matrix, matrix + n, n, ncclFloat, ncclSum, group, nullptr));
    CHECK(cudaDeviceSynchronize());
    if (destroy)
        CHECK(ncclCommDestroy(group));
}
#endif

int main(int argc, char **argv)
{
    const char *library = argc > 1 ? argv[1] : "", *bug = argc > 2 ? argv[2] : "";
    std::map<std::string, void (*)(float *, bool)> uses = {
        {"cublas", multiply},  {"cufft", transform},         {"cusolver", factorise},
        {"curand", randomise}, {"cusparse", count_nonzeros},
    };
#ifdef HAS_CUDNN
    uses["cudnn"] = soften;
#endif
#ifdef HAS_NCCL
    uses["nccl"] = reduce;
#endif
    auto use = uses[library];
    if (!use) {
        fputs("usage: libraries LIBRARY [forget-free|forget-destroy]\n", stderr);
        return 2;
    }

    std::vector<float> host(2 * n * n);
    for (int i = 0; i < n; i++)
        host[i * n + i] = 2;
    float *matrix;
    CHECK(cudaMalloc(&matrix, sizeof(float) * host.size())); // cublas forget-free
    CHECK(cudaMemcpy(matrix, host.data(), sizeof(float) * host.size(), cudaMemcpyHostToDevice));
    use(matrix, strcmp(bug, "forget-destroy") != 0);
    if (strcmp(bug, "forget-free") != 0)
        CHECK(cudaFree(matrix));
}
