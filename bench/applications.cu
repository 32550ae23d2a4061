// Programs written as people write them: plain host vectors, blocking copies, no pool. Each is
// timed from its first allocation to its last free.
#include "worker.cuh"

#include <cmath>
#include <vector>

const dim3 tile(32, 8);

static dim3 tiles(int width, int height)
{
    return {(width + tile.x - 1) / tile.x, (height + tile.y - 1) / tile.y};
}

template <class T> struct Plane {
    T *data;
    size_t pitch;
    int width, height;

    __device__ T &operator()(int x, int y) const
    {
        x = min(max(x, 0), width - 1);
        y = min(max(y, 0), height - 1);
        return reinterpret_cast<T *>(reinterpret_cast<char *>(data) + y * pitch)[x];
    }
};

template <class T> static Plane<T> new_plane(int width, int height)
{
    Plane<T> plane{nullptr, 0, width, height};
    CHECK(cudaMallocPitch(&plane.data, &plane.pitch, width * sizeof(T), height));
    return plane;
}

template <class Out, class In, class Rule>
__global__ void stencil(Plane<Out> out, Plane<In> in, Rule rule)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < out.width && y < out.height)
        out(x, y) = rule(in, x, y);
}

struct Diffuse {
    __device__ float operator()(Plane<float> in, int x, int y) const
    {
        return (4 * in(x, y) + in(x - 1, y) + in(x + 1, y) + in(x, y - 1) + in(x, y + 1)) / 8;
    }
};

// Heat spreads on a plate. Each step is 20 sweeps, after which the host reads a line of the field.
static double solver()
{
    constexpr int side = 4096, steps = 20, sweeps = 20;
    constexpr size_t count = side * side, bytes = count * sizeof(float);
    std::vector<float> field(count);
    std::fill_n(&field[count / 2], side, 1.0f);
    return timed([&] {
        Plane<float> now{nullptr, side * sizeof(float), side, side}, next = now;
        CHECK(cudaMalloc(&now.data, bytes));
        CHECK(cudaMalloc(&next.data, bytes));
        CHECK(cudaMemcpy(now.data, field.data(), bytes, cudaMemcpyHostToDevice));
        for (int step = 0; step < steps; step++) {
            for (int sweep = 0; sweep < sweeps; sweep++, std::swap(now, next))
                stencil<<<tiles(side, side), tile>>>(next, now, Diffuse());
            CHECK(cudaMemcpy(field.data(), now.data, bytes, cudaMemcpyDeviceToHost));
            double heat = 0;
            for (size_t at = side / 2; at < count; at += side)
                heat += field[at];
            require(std::abs(heat - 1) < 1e-3 && field[count / 2] < 0.3, "heat to spread and stay");
        }
        CHECK(cudaFree(now.data));
        CHECK(cudaFree(next.data));
    });
}

struct Brightness {
    __device__ float operator()(Plane<uchar4> in, int x, int y) const
    {
        return 0.25f * in(x, y).x + 0.5f * in(x, y).y + 0.25f * in(x, y).z;
    }
};

struct Edges {
    __device__ unsigned char operator()(Plane<float> in, int x, int y) const
    {
        return hypotf(in(x + 1, y) - in(x - 1, y), in(x, y + 1) - in(x, y - 1)) > 10 ? 255 : 0;
    }
};

// Like an image library's functions, it returns a new image.
template <class Out, class In, class Rule> static Plane<Out> filter(Plane<In> in, Rule rule)
{
    Plane<Out> out = new_plane<Out>(in.width, in.height);
    stencil<<<tiles(in.width, in.height), tile>>>(out, in, rule);
    CHECK(cudaFree(in.data));
    return out;
}

// Finds the edges in 100 frames of 1920 x 1080.
static double images()
{
    constexpr int width = 1920, height = 1080, frames = 100, distinct = 10;
    std::vector<std::vector<uchar4>> video(distinct, std::vector<uchar4>(width * height));
    for (int i = 0; i < distinct; i++)
        std::fill_n(video[i].begin(), (100 + 50 * i) * width, uchar4{200, 200, 200, 0});
    std::vector<unsigned char> edges(width * height);
    return timed([&] {
        for (int frame = 0; frame < frames; frame++) {
            Plane<uchar4> colour = new_plane<uchar4>(width, height);
            CHECK(cudaMemcpy2D(colour.data, colour.pitch, video[frame % distinct].data(), width * 4,
                               width * 4, height, cudaMemcpyHostToDevice));
            Plane<float> grey = filter<float>(colour, Brightness());
            Plane<float> smooth = filter<float>(filter<float>(grey, Diffuse()), Diffuse());
            Plane<unsigned char> mask = filter<unsigned char>(smooth, Edges());
            CHECK(cudaMemcpy2D(edges.data(), width, mask.data, mask.pitch, width, height,
                               cudaMemcpyDeviceToHost));
            CHECK(cudaFree(mask.data));
            int row = 100 + 50 * (frame % distinct);
            require(edges[row * width] && !edges[(row - 50) * width], "the edge in its row");
        }
    });
}

// The same filter alone: allocate, launch, free.
static double pitched()
{
    Plane<float> plane = new_plane<float>(1920, 1080);
    double seconds = timed([&] {
        for (int i = 0; i < 500; i++)
            plane = filter<float>(plane, Diffuse());
    });
    CHECK(cudaFree(plane.data));
    return seconds;
}

__global__ void attract(float *next, const float *places, int count)
{
    int own = blockIdx.x * blockDim.x + threadIdx.x;
    float pull = 0;
    for (int other = 0; other < count; other++) {
        float distance = places[other] - places[own];
        pull += distance * rsqrtf(distance * distance + 1);
    }
    next[own] = places[own] + pull / count;
}

// It allocates once, copies little and then only runs kernels, so there is nothing to gain.
static double particles()
{
    constexpr int count = 1 << 16, steps = 50;
    std::vector<float> places(count);
    for (int i = 0; i < count; i++)
        places[i] = i - count / 2;
    return timed([&] {
        float *now, *next;
        CHECK(cudaMalloc(&now, count * sizeof *now));
        CHECK(cudaMalloc(&next, count * sizeof *next));
        CHECK(cudaMemcpy(now, places.data(), count * sizeof *now, cudaMemcpyHostToDevice));
        for (int step = 0; step < steps; step++, std::swap(now, next))
            attract<<<count / 256, 256>>>(next, now, count);
        CHECK(cudaMemcpy(places.data(), now, count * sizeof *now, cudaMemcpyDeviceToHost));
        require(std::abs(places[0] + count / 2 - steps) < 1, "the first to move 1 a step");
        CHECK(cudaFree(now));
        CHECK(cudaFree(next));
    });
}

// A server that takes its workspace from cudaMallocAsync, and waits for each answer.
static double queries()
{
    return timed([] {
        for (int i = 0; i < 500; i++) {
            Plane<float> work{nullptr, 1024, 256, 8};
            CHECK(cudaMallocAsync(&work.data, 64 << 20, nullptr));
            stencil<<<tiles(work.width, work.height), tile>>>(work, work, Diffuse());
            CHECK(cudaFreeAsync(work.data, nullptr));
            CHECK(cudaStreamSynchronize(nullptr));
        }
    });
}

int main()
{
    return serve({{"solver", solver},
                  {"images", images},
                  {"pitched", pitched},
                  {"particles", particles},
                  {"queries", queries}});
}
