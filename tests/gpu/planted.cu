// planted NAME: one bug a run, for hunt.py. A line that a report must blame ends with the name.
#include "check.cuh"

#include <cstring>
#include <vector>

constexpr int n = 1000, mib = 1 << 20;

__global__ void set_bytes(char *bytes, long from, long end)
{
    for (long i = from + threadIdx.x; i < end; i += blockDim.x)
        bytes[i] = 1;
}

__global__ void bystander(char *bytes)
{
    bytes[0] = 2;
}

__device__ float total;

__global__ void add_up(const float *values, int count)
{
    total = 0;
    for (int i = 0; i < count; i++)
        total += values[i];
}

__global__ void overrun_shared(int index)
{
    extern __shared__ float tile[];
    tile[threadIdx.x] = 1;
    tile[index] = 2;
    total = tile[threadIdx.x];
}

__global__ void count_without_atomics(int *bins)
{
    bins[(blockIdx.x * blockDim.x + threadIdx.x) * 2654435761u % n]++;
}

static void write(void *block, long from, long end)
{
    set_bytes<<<1, 256>>>(static_cast<char *>(block), from, end);
}

static void print_sum(const float *values, int count)
{
    float sum;
    add_up<<<1, 1>>>(values, count);
    CHECK(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
    printf("the sum is %g\n", sum);
}

static void overrun_byte()
{
    char *block;
    CHECK(cudaMalloc(&block, 1001)); // overrun-byte
    bystander<<<1, 1>>>(block);
    write(block, 0, 1002);
    bystander<<<1, 1>>>(block);
    CHECK(cudaFree(block));
}

static void overrun_page()
{
    char *block;
    CHECK(cudaMalloc(&block, 2 * mib)); // overrun-page
    write(block, 2 * mib - 100, 2 * mib + 4);
    CHECK(cudaFree(block));
}

static void overrun_unfreed()
{
    char *block;
    CHECK(cudaMalloc(&block, n)); // overrun-unfreed
    write(block, n + 200, n + 201);
}

static void write_freed()
{
    char *block, *other;
    CHECK(cudaMalloc(&other, n));
    CHECK(cudaMalloc(&block, n)); // write-freed
    CHECK(cudaFree(block));
    write(block, 77, 80);
    CHECK(cudaFree(other));
}

static void write_reused()
{
    char *block, *other, *next;
    CHECK(cudaMalloc(&other, n));
    CHECK(cudaMalloc(&block, n)); // write-reused
    CHECK(cudaFree(block));
    CHECK(cudaMalloc(&next, n));
    write(block, 0, n);
    CHECK(cudaFree(next));
    CHECK(cudaFree(other));
}

static void copy_past_end()
{
    char *block, host[n + 1] = "";
    CHECK(cudaMalloc(&block, n));
    printf("code %d\n", cudaMemcpy(block, host, n + 1, cudaMemcpyHostToDevice)); // copy-past-end
    CHECK(cudaFree(block));
}

static void memset_freed()
{
    char *block;
    CHECK(cudaMalloc(&block, n));
    CHECK(cudaFree(block));
    printf("code %d\n", cudaMemset(block, 0, n)); // memset-freed
}

static void read_unwritten()
{
    float *values;
    CHECK(cudaMalloc(&values, n * sizeof *values));
    print_sum(values, n);
    CHECK(cudaFree(values));
}

static void read_past_end()
{
    float *values;
    CHECK(cudaMalloc(&values, n * sizeof *values));
    CHECK(cudaMemset(values, 0, n * sizeof *values));
    print_sum(values, n + 1);
    CHECK(cudaFree(values));
}

static void write_far()
{
    char *a, *b;
    CHECK(cudaMalloc(&a, n));
    CHECK(cudaMalloc(&b, n));
    write(a, 100000, 100001);
    CHECK(cudaFree(a));
    CHECK(cudaFree(b));
}

static void overrun_managed()
{
    char *block;
    CHECK(cudaMallocManaged(&block, n));
    write(block, 0, n + 1);
    CHECK(cudaFree(block));
}

static void overrun_tile()
{
    overrun_shared<<<1, 32, 32 * sizeof(float)>>>(32);
}

static void race()
{
    int *bins;
    CHECK(cudaMalloc(&bins, n * sizeof *bins)); // race
    CHECK(cudaMemset(bins, 0, n * sizeof *bins));
    count_without_atomics<<<2048, 256>>>(bins);
    CHECK(cudaFree(bins));
}

// No bug: blocks of awkward sizes, and one that holds pointers.
static void none()
{
    for (size_t size : {1, 7, 8, 9, 4099, 32768, 2 * mib, 40 * mib + 3}) {
        std::vector<unsigned long> words(size / 8 + 1);
        for (size_t i = 0; i < words.size(); i++)
            words[i] = (i + 1) * 0x9e3779b97f4a7c15;
        char *block;
        CHECK(cudaMalloc(&block, size));
        CHECK(cudaMemcpy(block, words.data(), size, cudaMemcpyHostToDevice));
        write(block, size - 1, size);
        CHECK(cudaFree(block));
    }
    void **table;
    CHECK(cudaMalloc(&table, 64));
    void *pointers[] = {table, &table, reinterpret_cast<void *>(0x500000005000)};
    CHECK(cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice));
    CHECK(cudaFree(table));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } bugs[] = {
        {"overrun-byte", overrun_byte},
        {"overrun-page", overrun_page},
        {"overrun-unfreed", overrun_unfreed},
        {"write-freed", write_freed},
        {"write-reused", write_reused},
        {"copy-past-end", copy_past_end},
        {"memset-freed", memset_freed},
        {"read-unwritten", read_unwritten},
        {"read-past-end", read_past_end},
        {"write-far", write_far},
        {"overrun-managed", overrun_managed},
        {"overrun-tile", overrun_tile},
        {"race", race},
        {"none", none},
    };
    for (auto &bug : bugs) {
        if (argc == 2 && !strcmp(argv[1], bug.name)) {
            bug.run();
            CHECK(cudaDeviceSynchronize());
            return 0;
        }
    }
    fputs("usage: planted NAME\n", stderr);
    return 2;
}
