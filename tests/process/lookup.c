/* A program that does not link the driver, and finds what it needs through the loader. */
#include "plugin.h"
#include "scenario.h"
#include "sim.h"

#include <stdint.h>

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

#pragma weak cuInit
#pragma weak cuMemAlloc_v2

typedef void *asker(void *handle, const char *name);

static void *driver;
static __typeof__(&cuGetProcAddress) resolver;
static int version = 12000;
static cuuint64_t stream_flag;

/* The first form of the resolver takes no status, and ignores the word that is passed for it. */
static void *resolve(const char *name)
{
    void *function = NULL;
    CHECK(resolver(name, &function, version, stream_flag, NULL));
    return function;
}

/* `name` is quoted before cuda.h can add its _v2. */
#define CALL(name) ((__typeof__(&(name)))resolve(#name))

static void open_driver(asker *ask, const char *resolver_name)
{
    driver = driver ? driver : load("libcuda.so.1", RTLD_NOW);
    resolver = ask(driver, resolver_name);
    EXPECT(resolver);
    resolver = resolve("cuGetProcAddress");
}

static void enter_context(void)
{
    CUcontext context;
    CHECK(CALL(cuInit)(0));
    CHECK(CALL(cuDevicePrimaryCtxRetain)(&context, 0));
    CHECK(CALL(cuCtxSetCurrent)(context));
}

static void begin(void)
{
    open_driver(dlsym, "cuGetProcAddress_v2");
    enter_context();
}

static CUdeviceptr obtain(size_t size)
{
    CUdeviceptr block;
    CHECK(CALL(cuMemAlloc)(&block, size));
    return block;
}

static const struct sim_call *last_call(void)
{
    return ((struct sim *)dlsym(driver, "sim"))->last_call();
}

static const char *name_at(void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) && info.dli_sname ? info.dli_sname : "nothing";
}

/* LIBRARY global|local NAME...: what the library finds under each name, by each kind of handle. */
SCENARIO(scopes)
{
    void *front = load(arguments[0], RTLD_NOW | (*arguments[1] == 'g' ? RTLD_GLOBAL : RTLD_LOCAL));
    asker *ask = dlsym(front, "ask");
    const struct {
        const char *label;
        asker *ask;
        void *handle;
    } ways[] = {
        {"next", ask, RTLD_NEXT},
        {"next-again", ask, RTLD_NEXT},
        {"default", ask, RTLD_DEFAULT},
        {"handle", ask, front},
        {"main-next", dlsym, RTLD_NEXT},
        {"main-default", dlsym, RTLD_DEFAULT},
        {"main-handle", dlsym, load(NULL, RTLD_NOW)},
    };
    for (char **name = arguments + 2; *name; name++) {
        for (size_t i = 0; i < LENGTH(ways); i++) {
            int (*found)(void) = ways[i].ask(ways[i].handle, *name);
            bool complains = dlerror();
            EXPECT(complains == !found);
            printf("%s %s %d\n", *name, ways[i].label, found ? found() : 0);
        }
    }
}

/* FRONT NAME: NAME lies on the front library's RUNPATH only. */
SCENARIO(library_runpath)
{
    void *(*open_plugin)(const char *) = dlsym(load(arguments[0], RTLD_NOW), "open_plugin");
    EXPECT(!dlopen(arguments[1], RTLD_NOW));
    EXPECT(open_plugin(arguments[1]));
}

SCENARIO(probe)
{
    EXPECT(!dlopen("libcuda.so.1", RTLD_NOW));
    void *const handles[] = {RTLD_DEFAULT, RTLD_NEXT, load(NULL, RTLD_NOW)};
    for (size_t i = 0; i < LENGTH(handles); i++) {
        EXPECT(!dlsym(handles[i], "cuInit") && dlerror());
        EXPECT(!dlsym(handles[i], "cuMemAlloc_v2") && dlerror());
    }
    CUdeviceptr block;
    EXPECT(!cuInit || cuInit(0) != CUDA_SUCCESS);
    EXPECT(!cuMemAlloc || cuMemAlloc(&block, 1) != CUDA_SUCCESS);
}

/* Ten blocks, of which the last leaks, and a launch on each. */
static void work(void)
{
    __typeof__(&cuMemAlloc) early = CALL(cuMemAlloc);
    CUmodule module;
    CUfunction kernel;
    enter_context();
    CHECK(CALL(cuModuleLoadData)(&module, ""));
    CHECK(CALL(cuModuleGetFunction)(&kernel, module, "scale"));
    for (int i = 0; i < 10; i++) {
        CUdeviceptr block;
        CHECK(early(&block, 1000));
        void *parameters[] = {&block, &block, &(float){2}, &(unsigned){250}};
        CHECK(CALL(cuLaunchKernel)(kernel, 1, 1, 1, 250, 1, 1, 0, NULL, parameters, NULL));
        if (i < 9)
            CHECK(CALL(cuMemFree)(block));
    }
}

/* RESOLVER VERSION FLAG: as the CUDA runtime of that version does it. */
SCENARIO(runtime)
{
    version = number(arguments[1]);
    stream_flag = (cuuint64_t)number(arguments[2]);
    open_driver(dlsym, arguments[0]);
    work();
}

/* NAME...: each is found by the driver's handle. */
SCENARIO(by_handle)
{
    for (char **name = arguments; *name; name++)
        EXPECT(dlsym(load("libcuda.so.1", RTLD_NOW), *name));
}

SCENARIO(global_driver)
{
    load("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    resolver = dlsym(*arguments[0] == 'n' ? RTLD_NEXT : RTLD_DEFAULT, "cuGetProcAddress_v2");
    work();
}

/* NAME...: the variant that each resolves to, at every version and with both flags. */
SCENARIO(variants)
{
    static const int versions[] = {2000, 3020, 11030, 12000, 13000, 14000};
    open_driver(dlsym, "cuGetProcAddress_v2");
    for (size_t i = 0; i < LENGTH(versions); i++) {
        version = versions[i];
        for (stream_flag = 1; stream_flag <= 2; stream_flag++) {
            for (char **name = arguments; *name; name++)
                printf("%s %d %d %s\n", *name, version, (int)stream_flag, name_at(resolve(*name)));
        }
    }
    void *function;
    EXPECT(resolver("cuMemAlloc", &function, 99000, 0, NULL) == CUDA_ERROR_INVALID_VALUE);
}

/* NAME WORDS...: exported names that the driver does not model, and so keeps the arguments of. Each
 * is a pointer to zeros, since a hook may look behind it. */
SCENARIO(arguments_arrive)
{
    typedef uintptr_t w;
    w v[SIM_WORDS];
    char *zeros = calloc(SIM_WORDS, 4096);
    begin();
    for (char **name = arguments; *name; name += 2) {
        int (*function)(w, w, w, w, w, w, w, w, w, w, w, w, w, w) = dlsym(driver, *name);
        for (size_t i = 0; i < SIM_WORDS; i++)
            v[i] = (w)(zeros + 4096 * i);
        if (!strncmp(*name, "cuMemcpy", 8) && strstr(*name, "Batch")) /* the length of a list */
            v[strstr(*name, "3D") ? 0 : 3] = 1;
        int result = function(v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10],
                              v[11], v[12], v[13]);
        const struct sim_call *call = last_call();
        printf("%s %d %s\n", call->name, result,
               memcmp(call->words, v, (size_t)number(name[1]) * sizeof *v) ? "changed" : "intact");
    }
    free(zeros);
}

/* FLAG: one launch of each form. */
SCENARIO(launches)
{
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    CUgraph graph;
    CUgraphExec runnable;
    stream_flag = (cuuint64_t)number(arguments[0]);
    begin();
    CHECK(CALL(cuModuleLoadData)(&module, ""));
    CHECK(CALL(cuModuleGetFunction)(&kernel, module, "mix"));
    CUdeviceptr counter = obtain(4);
    void *parameters[] = {&counter, &counter, &(unsigned){1}, &(unsigned){1}, &(unsigned){0}};
    CUlaunchConfig config = {.gridDimX = 1, .blockDimX = 1};

    CHECK(CALL(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    puts(last_call()->name);
    CHECK(CALL(cuLaunchKernelEx)(&config, kernel, parameters, NULL));
    puts(last_call()->name);
    CHECK(CALL(cuLaunchCooperativeKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters));
    puts(last_call()->name);
    CHECK(CALL(cuStreamCreate)(&stream, 0));
    CHECK(CALL(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(CALL(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    CHECK(CALL(cuStreamEndCapture)(stream, &graph));
    CHECK(CALL(cuGraphInstantiateWithFlags)(&runnable, graph, 0));
    CHECK(CALL(cuGraphLaunch)(runnable, NULL));

    unsigned value;
    CHECK(CALL(cuMemcpyDtoH)(&value, counter, sizeof value));
    EXPECT(value == 1 + 3 + 9 + 27);
    CHECK(CALL(cuMemFree)(counter));
}

SCENARIO(hidden_by_dlvsym)
{
    open_driver(dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC), "cuGetProcAddress_v2");
    work();
}

/* deepbind[-now]|dlmopen PLUGIN [seen] [closed]: the plugin leaks, after calls in plain sight or
 * none. */
SCENARIO(hidden_plugin)
{
    if (arguments[2]) {
        begin();
        CHECK(CALL(cuMemFree)(obtain(1000)));
    }
    void *plugin =
        !strcmp(arguments[0], "dlmopen")
            ? dlmopen(LM_ID_NEWLM, arguments[1], RTLD_LAZY)
            : dlopen(arguments[1],
                     RTLD_DEEPBIND | (strstr(arguments[0], "now") ? RTLD_NOW : RTLD_LAZY));
    EXPECT(plugin);
    if (dlsym(plugin, "plugin_leak"))
        PLUGIN_CALL(plugin, plugin_leak)(4096);
    else
        EXPECT(((asker *)dlsym(plugin, "ask"))(plugin, "shared"));
    if (arguments[2] && arguments[3])
        dlclose(plugin);
}

/* dlsym|default|resolver|PLUGIN observe|capture: a free with work pending, then a query of that
 * work by an entry point that the library does not know, then another free. */
SCENARIO(unknown)
{
    CUstream stream;
    CUresult (*observe)(CUstream) = NULL;
    driver = load("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
    begin();
    if (!strcmp(arguments[0], "resolver"))
        observe = resolve("cuFutureObserve");
    else if (*arguments[0] != '/')
        observe = dlsym(strcmp(arguments[0], "dlsym") ? RTLD_DEFAULT : driver, "cuFutureObserve");

    CHECK(CALL(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    CUdeviceptr block = obtain(2 * MIB);
    CHECK(CALL(cuMemsetD8Async)(block, 1, MIB, stream));
    CHECK(CALL(cuMemFree)(block));
    if (!observe)
        observe = PLUGIN_CALL(load(arguments[0], RTLD_LAZY), plugin_observe);
    CHECK(observe(stream));
    CUresult (*capture)(void) = dlsym(driver, "cuFutureCapture");
    if (!strcmp(arguments[1], "capture"))
        CHECK(capture());
    CUresult (*unload)(void) = dlsym(driver, "cuFutureUnload");
    CUresult (*create)(void) = dlsym(driver, "cuFutureStreamCreate");
    if (!strncmp(arguments[1], "cu", 2))
        CHECK((strstr(arguments[1], "Unload") ? unload : create)());
    CHECK(CALL(cuMemFree)(obtain(2 * MIB)));
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
