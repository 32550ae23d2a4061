// The whole-program workloads. `programs async` is each one rewritten for cudaMallocAsync, and
// `programs floor` for the simplest pool whose free waits.
#include "floor_pool.cuh"
#include "worker.cuh"

#include <algorithm>
#include <thrust/device_malloc_allocator.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <vector>

constexpr unsigned threads = 256;
static bool use_async, use_floor;
static FloorPool floor_pool;

static unsigned blocks_for(size_t count)
{
    return (count + threads - 1) / threads;
}

static __device__ unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

template <class T> static T *allocate(size_t count)
{
    T *block;
    size_t bytes = count * sizeof(T);
    if (use_floor)
        return static_cast<T *>(floor_pool.allocate(bytes));
    CHECK(use_async ? cudaMallocAsync(&block, bytes, nullptr) : cudaMalloc(&block, bytes));
    return block;
}

static void release(void *block)
{
    if (use_floor)
        floor_pool.release(block);
    else
        CHECK(use_async ? cudaFreeAsync(block, nullptr) : cudaFree(block));
}

static float *zeros(unsigned count)
{
    float *block = allocate<float>(count);
    CHECK(cudaMemset(block, 0, count * sizeof *block));
    return block;
}

__device__ unsigned mismatches;

__global__ void count_mismatches(const float *values, unsigned count, float expected)
{
    if (thread_index() < count && values[thread_index()] != expected)
        atomicAdd(&mismatches, 1);
}

static void check_and_release(float *values, unsigned count, float expected)
{
    count_mismatches<<<blocks_for(count), threads>>>(values, count, expected);
    CHECK(cudaGetLastError());
    release(values);
    unsigned found;
    CHECK(cudaMemcpyFromSymbol(&found, mismatches, sizeof found));
    require(found == 0, "every value to be right");
}

__global__ void add_one(float *out, const float *in, unsigned count)
{
    if (thread_index() < count)
        out[thread_index()] = in[thread_index()] + 1;
}

// steps x (allocate, kernel, free the previous)
static double chain(int steps, size_t bytes)
{
    unsigned count = bytes / sizeof(float);
    float *previous = zeros(count);
    double seconds = timed([&] {
        for (int step = 0; step < steps; step++) {
            float *next = allocate<float>(count);
            add_one<<<blocks_for(count), threads>>>(next, previous, count);
            release(previous);
            previous = next;
        }
    });
    check_and_release(previous, count, steps);
    return seconds;
}

constexpr unsigned bound_count = 64 / sizeof(float), image_count = 450000 / sizeof(float);

__global__ void clamp_below(float *out, float *copy, const float *in, const float *bounds)
{
    unsigned i = thread_index();
    if (i >= image_count)
        return;
    out[i] = max(in[i], bounds[i % bound_count]);
    if (copy)
        copy[i] = out[i];
}

// 1,000 x (8 temporaries of 64 B or 450 kB, a kernel each, free all)
static double normalize()
{
    constexpr int steps = 1000, stages = 4;
    float *image = zeros(image_count);
    double seconds = timed([&] {
        for (int step = 0; step < steps; step++) {
            float *bounds[stages], *results[stages];
            for (int stage = 0; stage < stages; stage++) {
                const float *in = stage ? results[stage - 1] : image;
                bounds[stage] = allocate<float>(bound_count);
                add_one<<<1, bound_count>>>(bounds[stage], in, bound_count);
                results[stage] = allocate<float>(image_count);
                clamp_below<<<blocks_for(image_count), threads>>>(
                    results[stage], stage == stages - 1 ? image : nullptr, in, bounds[stage]);
            }
            for (int stage = 0; stage < stages; stage++) {
                release(bounds[stage]);
                release(results[stage]);
            }
        }
    });
    check_and_release(image, image_count, steps * stages);
    return seconds;
}

struct Scramble {
    __host__ __device__ int operator()(size_t i) const
    {
        return int(unsigned(i) * 2654435761u);
    }
};

template <class T> struct RewrittenAllocator : thrust::device_malloc_allocator<T> {
    template <class U> struct rebind {
        using other = RewrittenAllocator<U>;
    };

    thrust::device_ptr<T> allocate(size_t count)
    {
        return thrust::device_ptr<T>(::allocate<T>(count));
    }

    void deallocate(thrust::device_ptr<T> block, size_t)
    {
        release(block.get());
    }
};

// 200 x Thrust sort of a new vector of 1,000,000 + 997 i ints
template <class Vector, class Policy> static double sort(Policy policy)
{
    constexpr int steps = 200;
    Vector last;
    double seconds = timed([&] {
        for (int step = 0; step < steps; step++) {
            Vector values(1000000 + 997 * step);
            thrust::tabulate(policy, values.begin(), values.end(), Scramble());
            thrust::sort(policy, values.begin(), values.end());
            if (step == steps - 1)
                last.swap(values);
        }
    });

    std::vector<int> host(last.size());
    CHECK(cudaMemcpy(host.data(), last.data().get(), host.size() * sizeof(int),
                     cudaMemcpyDeviceToHost));
    long long surplus = 0;
    for (size_t i = 0; i < host.size(); i++)
        surplus += (long long)host[i] - Scramble()(i);
    require(std::is_sorted(host.begin(), host.end()) && surplus == 0, "the same values, sorted");
    return seconds;
}

static cudaMemPool_t make_host_pool()
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeHostNuma, 0};
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    cudaMemPool_t pool;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMemPoolSetAccess(pool, &access, 1));
    raise_release_threshold(pool);
    return pool;
}

static float *allocate_pinned(size_t bytes)
{
    float *block;
    if (!use_async) {
        CHECK(cudaMallocHost(&block, bytes));
        return block;
    }
    static cudaMemPool_t pool = make_host_pool();
    CHECK(cudaMallocFromPoolAsync(&block, bytes, pool, nullptr));
    CHECK(cudaStreamSynchronize(nullptr)); // the host may not touch it before this
    return block;
}

// 20 x (allocate 16 MiB pinned, fill, upload, free)
static double staging()
{
    constexpr int steps = 20;
    constexpr size_t bytes = 16 << 20, count = bytes / sizeof(float);
    float *uploaded = zeros(count);
    double seconds = timed([&] {
        for (int step = 1; step <= steps; step++) {
            float *pinned = allocate_pinned(bytes);
            std::fill_n(pinned, count, step);
            CHECK(cudaMemcpy(uploaded, pinned, bytes, cudaMemcpyHostToDevice));
            CHECK(use_async ? cudaFreeAsync(pinned, nullptr) : cudaFreeHost(pinned));
        }
    });
    check_and_release(uploaded, count, steps);
    return seconds;
}

constexpr unsigned side = 1024;

__global__ void multiply_by_ones(float *out, const float *in, const float *ones)
{
    unsigned row = thread_index() / side, column = thread_index() % side;
    float sum = 0;
    for (unsigned k = 0; k < side; k++)
        sum += in[row * side + k] * ones[k * side + column];
    out[thread_index()] = sum / side + 1;
}

// 20 x (allocate, multiply two matrices of 1024 x 1024, free the previous): nearly all kernel time
static double multiply()
{
    constexpr int steps = 20;
    constexpr unsigned count = side * side;
    float *previous = zeros(count), *ones = allocate<float>(count);
    add_one<<<blocks_for(count), threads>>>(ones, previous, count);
    double seconds = timed([&] {
        for (int step = 0; step < steps; step++) {
            float *next = allocate<float>(count);
            multiply_by_ones<<<blocks_for(count), threads>>>(next, previous, ones);
            release(previous);
            previous = next;
        }
    });
    release(ones);
    check_and_release(previous, count, steps);
    return seconds;
}

int main(int argc, char **argv)
{
    Workloads workloads = {
        {"chain", [] { return chain(1000, 1250000); }},
        {"large", [] { return chain(100, 256 << 20); }},
        {"normalize", normalize},
        {"sort", [] { return sort<thrust::device_vector<int>>(thrust::device); }},
        {"staging", staging},
        {"multiply", multiply},
    };
    use_async = argc > 1 && argv[1] == std::string("async");
    use_floor = argc > 1 && argv[1] == std::string("floor");
    if (use_async)
        raise_release_threshold();
    if (use_async || use_floor) {
        workloads["sort"] = [] {
            using Vector = thrust::device_vector<int, RewrittenAllocator<int>>;
            return sort<Vector>(thrust::cuda::par(RewrittenAllocator<char>()));
        };
    }
    return serve(workloads);
}
