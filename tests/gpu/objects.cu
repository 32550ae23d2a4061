// objects CASE [clean]: makes a number of driver objects, and with `clean` releases them all.
// A comment names the case on the line that the report has to blame. It prints how much device
// memory the case took.
#include "check.cuh"

#include <cstring>
#include <cuda.h>
#include <functional>
#include <map>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t MiB = 1 << 20;
static bool clean;
static float *work;

static __global__ void bump(float *values)
{
    values[threadIdx.x]++;
}

static __global__ void deep(float *values, int index)
{
    volatile float local[4096];
    for (int i = 0; i < 4096; i++)
        local[i] = values[i];
    values[0] = local[index];
}

static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                          ".global .b8 table[4194304];\n.visible .entry idle() { ret; }\n";

static void stream()
{
    cudaStream_t made;
    CHECK(cudaStreamCreate(&made)); // stream
    bump<<<1, 32, 0, made>>>(work);
    if (clean)
        CHECK(cudaStreamDestroy(made));
}

static void event()
{
    cudaEvent_t made;
    CHECK(cudaEventCreate(&made)); // event
    if (clean)
        CHECK(cudaEventDestroy(made));
}

static cudaGraph_t record_graph()
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 300; i++)
        bump<<<1, 32, 0, cudaStreamPerThread>>>(work);
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph)); // graph
    return graph;
}

static void graph()
{
    cudaGraph_t made = record_graph();
    if (clean)
        CHECK(cudaGraphDestroy(made));
}

static void instance()
{
    cudaGraph_t recorded = record_graph();
    cudaGraphExec_t made;
    CHECK(cudaGraphInstantiate(&made, recorded)); // instance
    CHECK(cudaGraphDestroy(recorded));
    CHECK(cudaGraphLaunch(made, 0));
    CHECK(cudaDeviceSynchronize());
    if (clean)
        CHECK(cudaGraphExecDestroy(made));
}

// The outer graph owns a conditional node's body, a child that was moved in, and a user object.
static void nested()
{
    cudaGraph_t outer, ended;
    cudaGraphNode_t node;
    cudaUserObject_t object;
    CHECK(cudaGraphCreate(&outer, 0)); // nested
    cudaGraphNodeParams conditional = {cudaGraphNodeTypeConditional},
                        child = {cudaGraphNodeTypeGraph};
    CHECK(cudaGraphConditionalHandleCreate(&conditional.conditional.handle, outer));
    conditional.conditional.size = 1;
    CHECK(cudaGraphAddNode(&node, outer, nullptr, nullptr, 0, &conditional));
    CHECK(cudaStreamBeginCaptureToGraph(cudaStreamPerThread, conditional.conditional.phGraph_out[0],
                                        nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    bump<<<1, 32, 0, cudaStreamPerThread>>>(work);
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &ended));
    child.graph = {record_graph(), cudaGraphChildGraphOwnershipMove};
    CHECK(cudaGraphAddNode(&node, outer, nullptr, nullptr, 0, &child));
    CHECK(cudaUserObjectCreate(&object, malloc(1), free, 1, cudaUserObjectNoDestructorSync));
    CHECK(cudaGraphRetainUserObject(outer, object, 1, cudaGraphUserObjectMove));
    if (clean)
        CHECK(cudaGraphDestroy(outer));
}

static void module()
{
    CUmodule made;
    CHECK(cuModuleLoadData(&made, ptx)); // module
    if (clean)
        CHECK(cuModuleUnload(made));
}

static void library()
{
    cudaLibrary_t made;
    CHECK(cudaLibraryLoadData(&made, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0)); // library
    if (clean)
        CHECK(cudaLibraryUnload(made));
}

// A texture and a surface may have the same number. Only the surface is always destroyed.
static void texture()
{
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaTextureDesc description = {};
    cudaTextureObject_t made;
    cudaSurfaceObject_t surface;
    CHECK(cudaMallocArray(&resource.res.array.array, &format, 64, 64, cudaArraySurfaceLoadStore));
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    CHECK(cudaCreateTextureObject(&made, &resource, &description, nullptr)); // texture
    CHECK(cudaDestroySurfaceObject(surface));
    if (clean)
        CHECK(cudaDestroyTextureObject(made));
    CHECK(cudaFreeArray(resource.res.array.array));
}

static void context()
{
    CUcontext made;
    CHECK(cuCtxCreate(&made, nullptr, 0, 0)); // context
    CHECK(clean ? cuCtxDestroy(made) : cuCtxPopCurrent(&made));
}

static void mempool()
{
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t made;
    CHECK(cudaMemPoolCreate(&made, &properties)); // mempool
    if (clean)
        CHECK(cudaMemPoolDestroy(made));
}

static void registered()
{
    void *memory = malloc(MiB);
    CHECK(cudaHostRegister(memory, MiB, 0)); // registered
    if (clean)
        CHECK(cudaHostUnregister(memory));
}

static void reservation()
{
    CUdeviceptr range;
    CHECK(cuMemAddressReserve(&range, 2 * MiB, 0, 0, 0)); // reservation
    if (clean)
        CHECK(cuMemAddressFree(range, 2 * MiB));
}

static int to_importer[2], to_exporter[2];

// Each handle is opened twice, and so has to be closed twice.
static int import_all()
{
    close(to_importer[1]);
    for (cudaIpcMemHandle_t handle; read(to_importer[0], &handle, sizeof handle) > 0;) {
        void *memory;
        CHECK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess)); // ipc
        CHECK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
        for (int i = 0; i < 1 + clean; i++)
            CHECK(cudaIpcCloseMemHandle(memory));
        CHECK(write(to_exporter[1], "", 1) != 1);
    }
    return 0;
}

static void ipc()
{
    void *memory;
    char done;
    cudaIpcMemHandle_t handle;
    CHECK(cudaMalloc(&memory, 64 * MiB));
    CHECK(cudaIpcGetMemHandle(&handle, memory));
    CHECK(write(to_importer[1], &handle, sizeof handle) < 0 || read(to_exporter[0], &done, 1) != 1);
    CHECK(cudaFree(memory));
}

static void stack()
{
    deep<<<1, 32>>>(work, 5); // stack
}

static void limit()
{
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096)); // limit
}

static size_t free_memory()
{
    size_t available, total;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemGetInfo(&available, &total));
    return available;
}

int main(int, char **argv)
{
#define CASE(name, count) \
    {                     \
#name,            \
        {                 \
            name, count   \
        }                 \
    }
    const std::map<std::string, std::pair<void (*)(), int>> cases = {
        CASE(stream, 4000), CASE(event, 500), CASE(graph, 20),     CASE(instance, 200),
        CASE(nested, 5),    CASE(module, 20), CASE(library, 20),   CASE(texture, 50),
        CASE(context, 3),   CASE(mempool, 6), CASE(registered, 7), CASE(reservation, 4),
        CASE(ipc, 8),       CASE(stack, 1),   CASE(limit, 1),
    };
    auto [make, count] = cases.at(argv[1]);
    clean = argv[2];
    CHECK(pipe(to_importer) || pipe(to_exporter));
    if (make == ipc && !fork())
        return import_all();
    close(to_exporter[1]);

    CHECK(cudaMalloc(&work, 4 * MiB)); // the first call
    bump<<<1, 32>>>(work);
    size_t before = free_memory();
    for (int i = 0; i < count; i++)
        make();
    printf("%d %lld\n", count, (long long)(before - free_memory()));
    CHECK(cudaFree(work));
    close(to_importer[1]);
    int status = 0;
    wait(&status);
    return status != 0;
}
