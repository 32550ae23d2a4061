// Fills all but 2% of the device with ever-growing sizes and frees it. Then the memory is wanted
// by something that no pool serves: pressure launch|module|cublas|async
// Or by a loop that keeps its arrays until there is no room: pressure hoard
#include "check.cuh"

#include <algorithm>
#include <cublas_v2.h>
#include <cuda.h>
#include <map>
#include <string>
#include <vector>

constexpr size_t mib = 1 << 20;
static size_t total;

static size_t free_bytes()
{
    size_t bytes;
    CHECK(cudaMemGetInfo(&bytes, &total));
    return bytes;
}

static void touch(void *block, size_t bytes)
{
    char *last = static_cast<char *>(block) + bytes - 1, value = 0;
    CHECK(cudaMemset(last, 42, 1));
    CHECK(cudaMemcpy(&value, last, 1, cudaMemcpyDeviceToHost));
    CHECK(value != 42);
}

static void *allocate(size_t bytes)
{
    void *block;
    CHECK(cudaMalloc(&block, bytes));
    touch(block, bytes);
    return block;
}

// The sizes follow from one query at the start, so a pool cannot shrink them by holding memory.
static void grow(size_t budget)
{
    for (size_t bytes = 3 * mib; bytes < budget; bytes += bytes / 3)
        CHECK(cudaFree(allocate(bytes)));
    CHECK(cudaFree(allocate(budget)));
    puts("one growing block fits");

    std::vector<void *> blocks;
    for (size_t wanted = 3 * mib; budget > 0; wanted += wanted / 7) {
        size_t bytes = std::min(wanted, budget);
        blocks.push_back(allocate(bytes));
        budget -= std::min(budget, (bytes + 2 * mib - 1) / (2 * mib) * (2 * mib));
    }
    for (void *block : blocks)
        CHECK(cudaFree(block));
    puts("many growing blocks fit");
}

// The driver sets local memory aside for every thread that could be resident: 8 GiB on an H100.
constexpr int local_words = 8192;
__device__ int local_result;

__global__ void use_local_memory(int index)
{
    volatile int words[local_words];
    for (int i = 0; i < local_words; i++)
        words[i] = i;
    local_result = words[index];
}

static void launch()
{
    use_local_memory<<<1, 1>>>(1234);
    CHECK(cudaGetLastError());
    int result;
    CHECK(cudaMemcpyFromSymbol(&result, local_result, sizeof result));
    CHECK(result != 1234);
}

static void load_modules()
{
    const char *ptx = ".version 7.0\n.target sm_52\n.address_size 64\n"
                      ".visible .global .align 4 .b8 table[536870912];\n";
    for (size_t loaded = 0, bytes; loaded < total / 20; loaded += bytes) {
        CUmodule module;
        CUdeviceptr table;
        CHECK(cuModuleLoadData(&module, ptx));
        CHECK(cuModuleGetGlobal(&table, &bytes, module, "table"));
        touch(reinterpret_cast<void *>(table), bytes);
    }
}

// One handle would fit into the 2% that is left anyway.
static void create_handles()
{
    size_t before = free_bytes();
    std::vector<cublasHandle_t> handles;
    while (handles.size() < 500 && free_bytes() + total / 25 > before)
        CHECK(cublasCreate(&handles.emplace_back()));

    const float values[] = {1, -2, 3};
    auto *vector = static_cast<float *>(allocate(sizeof values));
    float sum;
    CHECK(cudaMemcpy(vector, values, sizeof values, cudaMemcpyHostToDevice));
    CHECK(cublasSasum(handles.back(), 3, vector, 1, &sum));
    CHECK(sum != 6);
    CHECK(cudaFree(vector));
    for (cublasHandle_t handle : handles)
        CHECK(cublasDestroy(handle));
}

static void allocate_async()
{
    void *block;
    CHECK(cudaMallocAsync(&block, total / 4, nullptr));
    touch(block, total / 4);
    CHECK(cudaFreeAsync(block, nullptr));
}

static void hoard()
{
    std::vector<void *> arrays;
    for (void *array; cudaMalloc(&array, 4096 * mib) == cudaSuccess;)
        arrays.push_back(array);
    CHECK(cudaGetLastError() != cudaErrorMemoryAllocation);
    printf("%zu arrays fit\n", arrays.size());
    for (void *array : arrays)
        CHECK(cudaFree(array));
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> consumers = {
        {"launch", launch},        {"module", load_modules}, {"cublas", create_handles},
        {"async", allocate_async}, {"hoard", hoard},
    };
    if (argc != 2 || !consumers.count(argv[1])) {
        fputs("usage: pressure launch|module|cublas|async|hoard\n", stderr);
        return 2;
    }

    size_t available = free_bytes();
    CHECK(available < total / 2); // the device has to be ours alone
    grow(available - total / 50);
    consumers.at(argv[1])();
    CHECK(cudaDeviceSynchronize());
    printf("%s got its memory\n", argv[1]);
}
