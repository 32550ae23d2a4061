// The time of making one driver object and destroying it.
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

int main()
{
    return serve({
        {"event", [] { return each(20000, event_pair); }},
        {"stream", [] { return each(4000, stream_pair); }},
    });
}
