/* Driver objects, and the memory that the driver takes for itself. */
#include "scenario.h"
#include "sim.h"

#define SIZE(mib) ((size_t)(mib)*MIB)

static const char image[] = "any image";

static FRAME void stream(bool keep)
{
    CUstream made;
    CHECK(cuStreamCreate(&made, 0));
    CHECK(keep ? CUDA_SUCCESS : cuStreamDestroy(made));
}

static FRAME void event(bool keep)
{
    CUevent made;
    CHECK(cuEventCreate(&made, 0));
    CHECK(keep ? CUDA_SUCCESS : cuEventDestroy(made));
}

static FRAME void graph(bool keep)
{
    CUgraph made;
    CHECK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &made));
    CHECK(keep ? CUDA_SUCCESS : cuGraphDestroy(made));
}

static FRAME void instance(bool keep)
{
    CUgraph empty;
    CUgraphExec made;
    CHECK(cuGraphCreate(&empty, 0));
    CHECK(cuGraphInstantiate(&made, empty, 0));
    CHECK(cuGraphDestroy(empty));
    CHECK(keep ? CUDA_SUCCESS : cuGraphExecDestroy(made));
}

static FRAME void user_object(bool keep)
{
    static char owned[8], *next = owned;
    CUuserObject made;
    CHECK(cuUserObjectCreate(&made, next++, free, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    CHECK(cuUserObjectRetain(made, 3));
    CHECK(cuUserObjectRelease(made, 4));
    CHECK(keep ? CUDA_SUCCESS : cuUserObjectRelease(made, 1));
}

static FRAME void module(bool keep)
{
    CUmodule made;
    CHECK(cuModuleLoadData(&made, image));
    CHECK(keep ? CUDA_SUCCESS : cuModuleUnload(made));
}

/* The surface has the first texture's number. */
static FRAME void texture(bool keep)
{
    CUtexObject made;
    CUsurfObject surface;
    CHECK(cuTexObjectCreate(&made, &(CUDA_RESOURCE_DESC){0}, &(CUDA_TEXTURE_DESC){0}, NULL));
    CHECK(cuSurfObjectCreate(&surface, &(CUDA_RESOURCE_DESC){0}));
    CHECK(cuSurfObjectDestroy(surface));
    CHECK(keep ? CUDA_SUCCESS : cuTexObjectDestroy(made));
}

static FRAME void context(bool keep)
{
    CUcontext made;
    CHECK(cuCtxCreate(&made, NULL, 0, 0));
    CHECK(keep ? cuCtxPopCurrent(&made) : cuCtxDestroy(made));
}

static FRAME void mempool(bool keep)
{
    CUmemoryPool made;
    CHECK(cuMemPoolCreate(&made, &(CUmemPoolProps){0}));
    CHECK(keep ? CUDA_SUCCESS : cuMemPoolDestroy(made));
}

static FRAME void registered(bool keep)
{
    static char pages[8][4096], (*next)[4096] = pages;
    CHECK(cuMemHostRegister(next, sizeof *next, 0));
    CHECK(keep ? CUDA_SUCCESS : cuMemHostUnregister(next));
    next++;
}

static FRAME void ipc(bool keep)
{
    CUdeviceptr block = allocate(MIB), made;
    CUipcMemHandle handle;
    CHECK(cuIpcGetMemHandle(&handle, block));
    CHECK(cuIpcOpenMemHandle(&made, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(keep ? CUDA_SUCCESS : cuIpcCloseMemHandle(made));
    CHECK(cuMemFree(block));
}

static FRAME void reservation(bool keep)
{
    CUdeviceptr made;
    CHECK(cuMemAddressReserve(&made, SIZE(2), 0, 0, 0));
    CHECK(keep ? CUDA_SUCCESS : cuMemAddressFree(made, SIZE(2)));
}

/* MAKER MADE KEPT [reset]: the driver takes 2 MiB for each, where it can. */
SCENARIO(make)
{
    static const struct {
        const char *name;
        void (*make)(bool keep);
    } makers[] = {
#define MAKER(name) {#name, name}
        MAKER(stream),  MAKER(event),      MAKER(graph),   MAKER(instance),
        MAKER(module),  MAKER(texture),    MAKER(context), MAKER(user_object),
        MAKER(mempool), MAKER(registered), MAKER(ipc),     MAKER(reservation),
    };
    size_t which = 0;
    while (which < LENGTH(makers) && strcmp(makers[which].name, arguments[0]) != 0)
        which++;
    EXPECT(which < LENGTH(makers));
    start();
    for (int i = 0; i < number(arguments[1]); i++) {
        sim.hidden_need = SIZE(2);
        makers[which].make(i < number(arguments[2]));
    }
    if (arguments[3])
        CHECK(cuDevicePrimaryCtxReset(0));
}

SCENARIO(same_number_in_two_contexts)
{
    CUcontext other;
    start();
    texture(true);
    CHECK(cuCtxCreate(&other, NULL, 0, 0));
    texture(false);
    CHECK(cuCtxDestroy(other));
}

SCENARIO(the_runtimes_module)
{
    CUmodule made;
    start();
    sim.hidden_need = SIZE(6);
    CHECK(cuModuleLoadData(&made, &(uint32_t){0x466243b1}));
}

SCENARIO(refused_destroy)
{
    CUtexObject made;
    CUgraph ended;
    start();
    CHECK(cuTexObjectCreate(&made, &(CUDA_RESOURCE_DESC){0}, &(CUDA_TEXTURE_DESC){0}, NULL));
    CHECK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(cuTexObjectDestroy(made) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(cuStreamEndCapture(CU_STREAM_PER_THREAD, &ended) != CUDA_SUCCESS);
}

static void neighbour_takes(size_t bytes)
{
    sim.neighbours_use += bytes;
    sim.used[0] += bytes;
}

static FRAME void deep_launch(CUfunction kernel, CUdeviceptr block)
{
    sim.hidden_need = SIZE(300);
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL,
                         (void *[]){&block, &block, &(unsigned){1}, &(unsigned){1}}, NULL));
}

/* [NEIGHBOURS]: 50 MiB for the context, 300 for a launch and 20 for a limit. Between them the
 * program holds 64 and 128 MiB, and neighbours take 10 MiB at a time. */
SCENARIO(footprint)
{
    size_t step = arguments[0] ? SIZE(10) : 0;
    sim.neighbours = arguments[0] ? (unsigned)number(arguments[0]) : 0;
    neighbour_takes(step);
    sim.hidden_need = SIZE(50);
    start();
    CUdeviceptr block = allocate(SIZE(64));
    CUmodule loaded;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&loaded, image));
    neighbour_takes(step);
    CHECK(cuModuleGetFunction(&kernel, loaded, "scale"));
    neighbour_takes(step);
    deep_launch(kernel, block);
    CUdeviceptr brief = allocate(SIZE(128));
    CHECK(cuMemFree(brief));
    neighbour_takes(step);
    usleep(getenv("SIM_NVML") ? 200000 : 0); /* for a slow one to start */
    sim.hidden_need = SIZE(20);
    CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    CHECK(cuModuleUnload(loaded));
    CHECK(cuMemFree(block));
}

static void *run_footprint(void *unused)
{
    footprint((char *[]){NULL});
    return unused;
}

SCENARIO(small_stack)
{
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(cuInit(0));
    pthread_attr_init(&attributes);
    EXPECT(pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN)) == 0);
    EXPECT(pthread_create(&thread, &attributes, run_footprint, NULL) == 0);
    EXPECT(pthread_join(thread, NULL) == 0);
}

static FRAME void upload(CUgraph empty, int mib)
{
    CUgraphExec made;
    CHECK(cuGraphInstantiate(&made, empty, 0));
    sim.hidden_need = SIZE(mib);
    CHECK(cuGraphLaunch(made, NULL));
    CHECK(cuGraphExecDestroy(made));
}

SCENARIO(stream_after_graphs)
{
    CUgraph empty;
    start();
    CHECK(cuGraphCreate(&empty, 0));
    for (volatile int mib = 100; mib <= 200; mib += 100)
        upload(empty, mib);
    CHECK(cuGraphDestroy(empty));
    sim.hidden_need = SIZE(2);
    stream(true);
}

static void make_a_stream(void)
{
    sim.after_alloc = NULL;
    sim.hidden_need = SIZE(2);
    stream(true);
}

static void *make_on_a_thread(void *unused)
{
    start();
    make_a_stream();
    return unused;
}

static void let_another_thread_make_a_stream(void)
{
    EXPECT(pthread_join(spawn(make_on_a_thread, NULL), NULL) == 0);
}

/* The driver has served the allocation, and the ledger does not know yet. */
SCENARIO(stream_during_an_allocation)
{
    start();
    stream(false);
    sim.after_alloc = let_another_thread_make_a_stream;
    churn(SIZE(100));
}

static void *churn_objects(void *unused)
{
    start();
    for (int i = 0; i < 5000; i++) {
        event(false);
        mempool(false);
    }
    mempool(true);
    return unused;
}

/* The driver gives a released handle to the next thread at once. */
SCENARIO(threads)
{
    pthread_t threads[4];
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = spawn(churn_objects, NULL);
    for (size_t i = 0; i < LENGTH(threads); i++)
        EXPECT(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
