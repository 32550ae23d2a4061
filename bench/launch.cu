// What the library costs a program that only launches.
#include "worker.cuh"

#include <algorithm>
#include <alloca.h>
#include <cstring>
#include <cuda.h>
#include <dlfcn.h>
#include <vector>

using Launch = decltype(&cuLaunchKernel);

__device__ unsigned kernels_run;
static unsigned kernels_launched;

__global__ void tally()
{
    kernels_run++;
}

static void check_tally()
{
    unsigned count;
    CHECK(cudaMemcpyFromSymbol(&count, kernels_run, sizeof count));
    require(count == kernels_launched, "every kernel to have run");
}

// Only 10,000 launches at a time: in short turns, slow drift affects every mode alike.
static double launches()
{
    double seconds = timed([] {
        for (int i = 0; i < 10000; i++, kernels_launched++)
            tally<<<1, 1>>>();
    });
    check_tally();
    return seconds;
}

static bool lies_in(Launch function, const char *library)
{
    Dl_info info;
    return dladdr(reinterpret_cast<void *>(function), &info) && strstr(info.dli_fname, library);
}

// The library replaces dlsym, so ask glibc's own, under x86-64's version name or aarch64's.
static Launch drivers_own_launch()
{
    void *glibc = dlopen("libdl.so.2", RTLD_NOW);
    for (const char *version : {"GLIBC_2.2.5", "GLIBC_2.17"})
        if (auto lookup = reinterpret_cast<decltype(&dlsym)>(dlvsym(glibc, "dlsym", version)))
            return reinterpret_cast<Launch>(
                lookup(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
    return nullptr;
}

// Host time for one launch.
static __attribute__((noinline)) double submit(Launch launch, CUfunction kernel)
{
    constexpr int batch = 8;
    double start = now();
    for (int i = 0; i < batch; i++, kernels_launched++)
        CHECK(launch(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    return (now() - start) / batch;
}

// The driver's speed depends on where its frames lie, and the hook moves them, so each difference
// is taken at another depth.
static __attribute__((noinline)) double difference_at(size_t depth, Launch one, Launch other,
                                                      CUfunction kernel)
{
    *static_cast<volatile char *>(alloca(depth + 1)) = 0;
    // A full queue would hide the cost in a wait, and the first launch after a sync is slow.
    CHECK(cudaDeviceSynchronize());
    submit(one, kernel);
    submit(other, kernel);
    double difference = submit(one, kernel);
    difference -= submit(other, kernel);
    difference -= submit(other, kernel);
    difference += submit(one, kernel);
    return difference / 2;
}

// Launches vary by far more than the hook costs, so take the median of many close differences.
// Without the library both addresses are the driver's, and the answer shows the method's error.
static double hook()
{
    Launch hooked = cuLaunchKernel, direct = drivers_own_launch();
    require(lies_in(direct, "libcuda"), "glibc's dlsym to give the driver's own address");
    require(lies_in(hooked, getenv("LD_PRELOAD") ? "libgpushim" : "libcuda"),
            "cuLaunchKernel to be hooked under the library, and only there");
    CUfunction kernel;
    CHECK(cudaGetFuncBySymbol(&kernel, reinterpret_cast<void *>(tally)));

    std::vector<double> differences(1024);
    for (size_t i = 0; i < differences.size(); i += 2) {
        differences[i] = difference_at(i * 8 % 4096, hooked, direct, kernel);
        differences[i + 1] = -difference_at(i * 8 % 4096, direct, hooked, kernel);
    }
    check_tally();
    std::sort(differences.begin(), differences.end());
    return differences[differences.size() / 2];
}

int main()
{
    return serve({{"launches", launches}, {"hook", hook}});
}
