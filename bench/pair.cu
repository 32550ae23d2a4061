// One allocate+free pair from a warm cache, with no GPU work in between.
//   pair cuMemAlloc|cudaMalloc|cudaMallocAsync|cub|PLUGIN.so
// A request is a number of threads. The answer is the wall time over all the threads' pairs.
#include "peer.cuh"
#include "worker.cuh"

#include <atomic>
#include <cub/util_allocator.cuh>
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <thread>
#include <vector>

constexpr size_t bytes = 1250000; // as in the chain workload
constexpr int depth = 10, max_threads = 8;
constexpr double duration = 0.02;

struct Race {
    std::atomic<int> warm{0};
    std::atomic<double> deadline{0};
    std::atomic<long> pairs{0};
};

// Recurses until it is the tenth frame. `pair` is inlined, so this frame calls the allocator.
template <class Pair>
static __attribute__((noinline, flatten)) void run_at_depth(Pair pair, cudaStream_t stream,
                                                            Race &race)
{
    void *frames[depth + 1];
    int found = backtrace(frames, depth + 1);
    if (found < depth) {
        run_at_depth(pair, stream, race);
        asm volatile(""); // not a tail call
        return;
    }
    require(found == depth, "a stack of 10 frames");

    auto batch = [&] {
        for (int i = 0; i < 50; i++)
            pair(stream);
        return 50;
    };
    batch();
    race.warm++;
    while (race.deadline == 0)
        std::this_thread::yield();
    long pairs = 0;
    do
        pairs += batch();
    while (now() < race.deadline);
    race.pairs += pairs;
}

template <class Pair> static double race_threads(Pair pair, int count, const cudaStream_t *streams)
{
    Race race;
    std::vector<std::thread> threads;
    for (int i = 0; i < count; i++)
        threads.emplace_back([&, i] {
            CHECK(cudaSetDevice(0));
            run_at_depth(pair, streams[i], race);
        });
    while (race.warm < count)
        std::this_thread::yield();

    double seconds = timed([&] {
        race.deadline = now() + duration;
        for (std::thread &thread : threads)
            thread.join();
    });
    return seconds / race.pairs;
}

// Each thread has a stream of its own, which is what suits the stream-ordered allocators.
template <class Allocate, class Free> static int serve_pairs(Allocate allocate, Free free)
{
    cudaStream_t streams[max_threads];
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    void *first = allocate(streams[0]), *second = allocate(streams[0]);
    require(first != second, "two live blocks to differ");
    CHECK(cudaMemsetAsync(first, 0, bytes, streams[0]));
    CHECK(cudaStreamSynchronize(streams[0]));
    free(first, streams[0]);
    free(second, streams[0]);

    auto pair = [=](cudaStream_t stream) { free(allocate(stream), stream); };
    return serve({
        {"1", [&] { return race_threads(pair, 1, streams); }},
        {"8", [&] { return race_threads(pair, max_threads, streams); }},
    });
}

static int serve_driver()
{
    return serve_pairs(
        [](cudaStream_t) {
            CUdeviceptr block;
            CHECK(cuMemAlloc(&block, bytes));
            return reinterpret_cast<void *>(block);
        },
        [](void *block, cudaStream_t) { CHECK(cuMemFree(reinterpret_cast<CUdeviceptr>(block))); });
}

static int serve_runtime()
{
    return serve_pairs(
        [](cudaStream_t) {
            void *block;
            CHECK(cudaMalloc(&block, bytes));
            return block;
        },
        [](void *block, cudaStream_t) { CHECK(cudaFree(block)); });
}

static int serve_async()
{
    raise_release_threshold();
    return serve_pairs(
        [](cudaStream_t stream) {
            void *block;
            CHECK(cudaMallocAsync(&block, bytes, stream));
            return block;
        },
        [](void *block, cudaStream_t stream) { CHECK(cudaFreeAsync(block, stream)); });
}

static int serve_cub()
{
    // Powers of two and no limit: with its defaults it would cache three such blocks at most.
    cub::CachingDeviceAllocator cache(2u, 1u);
    return serve_pairs(
        [&](cudaStream_t stream) {
            void *block;
            CHECK(cache.DeviceAllocate(&block, bytes, stream));
            return block;
        },
        [&](void *block, cudaStream_t) { CHECK(cache.DeviceFree(block)); });
}

static int serve_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    auto allocate = reinterpret_cast<decltype(&peer_allocate)>(dlsym(plugin, "peer_allocate"));
    auto free = reinterpret_cast<decltype(&peer_free)>(dlsym(plugin, "peer_free"));
    return serve_pairs([=](cudaStream_t stream) { return allocate(bytes, stream); },
                       [=](void *block, cudaStream_t stream) { free(block, bytes, stream); });
}

int main(int argc, char **argv)
{
    require(argc == 2, "the name of an allocator");
    const std::map<std::string, int (*)()> built_in = {
        {"cuMemAlloc", serve_driver},
        {"cudaMalloc", serve_runtime},
        {"cudaMallocAsync", serve_async},
        {"cub", serve_cub},
    };
    return built_in.count(argv[1]) ? built_in.at(argv[1])() : serve_plugin(argv[1]);
}
