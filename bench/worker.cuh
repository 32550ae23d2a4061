// A worker is started once and then times one repetition for each line on its stdin.
// It says "ready" first, answers with a time in seconds, and exits 1 when a result is wrong.
#pragma once

#include "check.cuh"

#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <string>

using Workloads = std::map<std::string, std::function<double()>>;

inline double now()
{
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
}

inline void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "expected %s\n", what);
    exit(1);
}

static __global__ void do_nothing()
{
}

// The empty kernel makes the GPU switch from the previous worker before the clock starts.
template <class Body> double timed(Body body)
{
    do_nothing<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    double start = now();
    body();
    CHECK(cudaDeviceSynchronize());
    double seconds = now() - start;
    CHECK(cudaGetLastError());
    return seconds;
}

// By default cudaMallocAsync's pool gives everything back at each sync.
inline void raise_release_threshold(cudaMemPool_t pool = nullptr)
{
    uint64_t threshold = UINT64_MAX;
    if (!pool)
        CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

inline int serve(const Workloads &workloads)
{
    CHECK(cudaSetDevice(0));
    std::cout.precision(9);
    std::cout << "ready" << std::endl;
    for (std::string name; std::getline(std::cin, name);) {
        require(workloads.count(name), "the name of a workload");
        std::cout << workloads.at(name)() << std::endl;
    }
    return 0;
}
