// timed SCENARIO: GPU work of known length, for kernel_time.py.
#include "check.cuh"

#include <cstdint>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int launches = 20, pairs = 50;

static __device__ uint64_t now_us()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns / 1000;
}

template <int microseconds> __global__ void spin()
{
    for (uint64_t end = now_us() + microseconds + 1; now_us() < end;)
        continue;
}

// Two of these see each other only if they run at the same time.
__global__ void meet(volatile int *flags, int self)
{
    flags[self] = 1;
    for (uint64_t end = now_us() + 500000; !flags[!self] && now_us() < end;)
        continue;
    flags[2 + self] = flags[!self];
}

// The launches queue up behind a first kernel, so the events see no wait for the host.
template <int microseconds> static void print_mean_by_events()
{
    cudaEvent_t start, end;
    float milliseconds;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    spin<microseconds><<<1, 1>>>();
    spin<5000><<<1, 1>>>();
    CHECK(cudaEventRecord(start));
    for (int i = 0; i < launches; i++)
        spin<microseconds><<<1, 1>>>();
    CHECK(cudaEventRecord(end));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    printf("spin<%d> %.0f\n", microseconds, milliseconds * 1e6 / launches);
}

static void overlap()
{
    int *flags, seen[4];
    cudaStream_t streams[2];
    CHECK(cudaMalloc(&flags, sizeof seen));
    CHECK(cudaMemset(flags, 0, sizeof seen));
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreate(&stream));
    for (int self = 0; self < 2; self++)
        meet<<<1, 1, 0, streams[self]>>>(flags, self);
    CHECK(cudaMemcpy(seen, flags, sizeof seen, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(flags));
    puts(seen[2] && seen[3] ? "overlapped" : "serialised");
}

static void churn()
{
    for (int i = 0; i < pairs; i++) {
        void *block;
        CHECK(cudaMalloc(&block, 4 << 20));
        CHECK(cudaMemset(block, 1, 4 << 20));
        CHECK(cudaFree(block));
    }
}

// The capture stays open across a periodic flush.
static void replay_graph()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    spin<100><<<1, 1, 0, stream>>>();
    usleep(300000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < launches; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void spin_and_wait()
{
    for (int i = 0; i < launches; i++)
        spin<100><<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    std::string scenario = argc == 2 ? argv[1] : "";
    if (scenario == "events") {
        print_mean_by_events<100>();
        print_mean_by_events<1000>();
        print_mean_by_events<10000>();
    } else if (scenario == "overlap") {
        overlap();
    } else if (scenario == "churn") {
        churn();
    } else if (scenario == "graph") {
        replay_graph();
    } else if (scenario == "reset") {
        for (int round = 0; round < 2; round++) {
            spin_and_wait();
            churn();
            CHECK(cudaDeviceReset());
        }
    } else if (scenario == "unfinished") {
        spin_and_wait();
        spin<2000000><<<1, 1>>>();
    } else if (scenario == "vanish") {
        spin_and_wait();
        sleep(1);
        syscall(SYS_exit_group, 0); // unseen, as when it is killed
    } else {
        fputs("usage: timed events|overlap|churn|graph|reset|unfinished|vanish\n", stderr);
        return 2;
    }
}
