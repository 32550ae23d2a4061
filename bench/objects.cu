// The time of making one thing that the cache does not speed up, and of releasing it.
#include "worker.cuh"

template <class Pair> static double each(int count, Pair pair)
{
    double seconds = timed([&] {
        for (int i = 0; i < count; i++)
            pair();
    });
    return seconds / count;
}

static void event_pair()
{
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventDestroy(event));
}

static void stream_pair()
{
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamDestroy(stream));
}

static void async_pair()
{
    void *block;
    CHECK(cudaMallocAsync(&block, 1 << 20, nullptr));
    CHECK(cudaFreeAsync(block, nullptr));
}

// The driver is quick about these while another block keeps their page.
static void pinned_pair()
{
    static void *neighbour;
    void *block;
    if (!neighbour)
        CHECK(cudaMallocHost(&neighbour, 4096));
    CHECK(cudaMallocHost(&block, 4096));
    CHECK(cudaFreeHost(block));
}

// A sync looks at every stream, and the driver's free does not.
static double pairs_among_streams()
{
    static cudaStream_t streams[1000];
    void *neighbour;
    CHECK(cudaMalloc(&neighbour, 4096));
    for (cudaStream_t &stream : streams) {
        CHECK(cudaStreamCreate(&stream));
        CHECK(cudaMemsetAsync(neighbour, 0, 4, stream));
    }
    CHECK(cudaDeviceSynchronize());
    double seconds = each(4000, [] {
        void *block;
        CHECK(cudaMalloc(&block, 4096));
        CHECK(cudaFree(block));
    });
    for (cudaStream_t stream : streams)
        CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFree(neighbour));
    return seconds;
}

int main()
{
    return serve({
        {"event", [] { return each(20000, event_pair); }},
        {"stream", [] { return each(4000, stream_pair); }},
        {"async", [] { return each(20000, async_pair); }},
        {"pinned", [] { return each(4000, pinned_pair); }},
        {"crowded", pairs_among_streams},
    });
}
