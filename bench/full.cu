// The host's time in one free, on a device that is 90% full. A request is a size in MiB.
#include "worker.cuh"

#include <algorithm>
#include <vector>

static double free_time(size_t bytes)
{
    std::vector<double> times(5);
    for (double &seconds : times) {
        char *block, last = 0;
        double began = now();
        CHECK(cudaMalloc(&block, bytes));
        CHECK(cudaMemset(block, 1, bytes));
        CHECK(cudaMemcpy(&last, block + bytes - 1, 1, cudaMemcpyDeviceToHost));
        require(last == 1, "the block to hold what was written");
        // The CPU's caches go cold while it waits, so make it wait equally long at every size.
        while (now() - began < 0.005)
            continue;
        // With the device idle, the time below includes no wait for earlier work.
        CHECK(cudaDeviceSynchronize());
        double start = now();
        CHECK(cudaFree(block));
        seconds = now() - start;
    }
    CHECK(cudaDeviceSynchronize());
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

int main()
{
    size_t available, total;
    void *ballast;
    CHECK(cudaMemGetInfo(&available, &total));
    require(available > total / 2, "the device to be ours alone");
    CHECK(cudaMalloc(&ballast, available - total / 10));

    Workloads workloads;
    for (size_t mib : {2, 256, 1024, 4096})
        workloads[std::to_string(mib)] = [mib] { return free_time(mib << 20); };
    return serve(workloads);
}
