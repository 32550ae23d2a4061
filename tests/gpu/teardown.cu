// Frees blocks at every stage of exit, and leaks two more. Each free prints the runtime's answer,
// which tells whether the runtime was still there to pass it on.
//
// The blocks that leak are only copied at exit, or lose their free in a stream callback.
//
// With EARLY set, the first CUDA call comes from a global object's constructor.
#include "check.cuh"

#include <initializer_list>

struct Block {
    const char *owner;
    void *address = nullptr;

    void allocate()
    {
        CHECK(cudaMalloc(&address, 4096));
    }

    void release() const
    {
        printf("%s: cudaFree gave %d\n", owner, cudaFree(address));
    }
};

struct Object : Block {
    Object(const char *owner, bool at_once) : Block{owner}
    {
        if (at_once)
            allocate();
    }

    ~Object()
    {
        release();
    }
};

// One of each other thing that a destructor may release too late.
struct Others {
    void *pinned, *async, *copied;
    cudaArray_t array;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaTextureObject_t textures[2];
    alignas(4096) char registered[4096];

    void make()
    {
        CHECK(cudaMallocHost(&pinned, 4096));
        CHECK(cudaStreamCreate(&stream));
        CHECK(cudaMallocAsync(&async, 4096, stream));
        CHECK(cudaEventCreate(&event));
        CHECK(cudaGraphCreate(&graph, 0));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaHostRegister(registered, sizeof registered, 0));
        cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
        CHECK(cudaMallocArray(&array, &format, 16, 16));
        cudaResourceDesc resource = {cudaResourceTypeArray, {{array}}};
        cudaTextureDesc description = {};
        for (cudaTextureObject_t &texture : textures)
            CHECK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
        CHECK(cudaMalloc(&copied, 1000)); // never freed
    }

    ~Others()
    {
        printf("cudaMemcpy gave %d\n", cudaMemcpy(registered, copied, 8, cudaMemcpyDeviceToHost));
        for (cudaError_t result :
             {cudaDestroyTextureObject(textures[0]), cudaDestroyTextureObject(textures[1]),
              cudaFreeArray(array), cudaHostUnregister(registered),
              cudaGraphExecDestroy(executable), cudaGraphDestroy(graph), cudaEventDestroy(event),
              cudaFreeAsync(async, stream), cudaStreamDestroy(stream), cudaFreeHost(pinned)})
            printf("a release gave %d\n", result);
    }
};

static Others others;
static Object global("global object", getenv("EARLY"));
static Block before{"handler from before main's first call"};
static Block after{"handler from after it"};

int main()
{
    atexit([] { before.release(); });
    before.allocate();
    atexit([] { after.release(); });
    after.allocate();
    if (!global.address)
        global.allocate();
    static Object local("static object in main", true);

    others.make();

    void *lost;
    CHECK(cudaMallocHost(&lost, 24)); // never freed
    auto done = [](void *block) { printf("in a callback: %d\n", cudaFreeHost(block)); };
    CHECK(cudaLaunchHostFunc(others.stream, done, lost));
    CHECK(cudaDeviceSynchronize());
}
