// The time of one copy of pageable memory. A request is a direction and a size in MiB: "up 64".
// `copies pinned` makes the same copies of pinned memory, which is the limit.
#include "worker.cuh"

#include <cstring>
#include <sys/mman.h>

constexpr size_t MiB = 1 << 20, room = 1024 * MiB;
constexpr size_t width = 7680, pitch = 8192; // of the 2D copies
static char *host, *device;

static char *map(size_t size)
{
    void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, "host memory");
    return static_cast<char *>(pages);
}

// The range moves on, so that no copy finds its bytes in the processor's cache.
static char *next_range(size_t size)
{
    static size_t end;
    end = end + size > room ? size : end + size;
    return host + end - size;
}

static double upload(size_t size, bool in_rows)
{
    static char mark;
    size_t rows = size / width + 1, last = in_rows ? rows * width - 1 : size - 1;
    char *from = next_range(size + width), found;
    from[last] = ++mark;
    double seconds = timed([&] {
        CHECK(in_rows ? cudaMemcpy2D(device, pitch, from, width, width, rows, cudaMemcpyDefault)
                      : cudaMemcpy(device, from, size, cudaMemcpyHostToDevice));
    });
    size_t at = in_rows ? (rows - 1) * pitch + width - 1 : last;
    CHECK(cudaMemcpy(&found, device + at, 1, cudaMemcpyDeviceToHost));
    require(found == mark, "the last byte to arrive");
    return seconds;
}

static double download(size_t size, bool untouched)
{
    static char mark;
    char *to = untouched ? map(size) : next_range(size);
    CHECK(cudaMemset(device, ++mark, size));
    double seconds = timed([&] { CHECK(cudaMemcpy(to, device, size, cudaMemcpyDeviceToHost)); });
    for (size_t at = 0; at < size; at += MiB / 16)
        require(to[at] == mark && to[size - 1 - at] == mark, "every part to arrive");
    if (untouched)
        munmap(to, size);
    return seconds;
}

int main(int argc, char **)
{
    if (argc > 1)
        CHECK(cudaMallocHost(&host, room));
    else
        host = map(room);
    memset(host, 1, room);
    CHECK(cudaMalloc(&device, room));
    upload(room, false);
    Workloads workloads;
    for (size_t mib : {3, 16, 64, 512}) {
        std::string size = std::to_string(mib);
        workloads["up " + size] = [=] { return upload(mib * MiB, false); };
        workloads["rows " + size] = [=] { return upload(mib * MiB, true); };
        workloads["down " + size] = [=] { return download(mib * MiB, false); };
        workloads["untouched " + size] = [=] { return download(mib * MiB, true); };
    }
    return serve(workloads);
}
