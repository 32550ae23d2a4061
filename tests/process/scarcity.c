/* Trouble at the worst moment. The program's malloc fails, or raises a signal, at a chosen call
 * from anyone but the simulated driver. */
#include "scenario.h"

#include <errno.h>
#include <signal.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static _Thread_local struct {
    enum {
        NONE,
        FAIL_ONCE,
        FAIL_FROM_THEN,
        SIGNAL,
    } kind;
    int calls_left;
    bool struck;
} trouble;

static bool is_driver(void *address)
{
    Dl_info info;
    return dladdr(address, &info) && strstr(info.dli_fname, "libcuda.so");
}

static bool fails(void *caller)
{
    if (!trouble.kind || is_driver(caller) || trouble.calls_left-- > 0)
        return false;
    trouble.struck = true;
    bool signals = trouble.kind == SIGNAL;
    if (trouble.kind != FAIL_FROM_THEN)
        trouble.kind = NONE;
    if (signals)
        raise(SIGTERM);
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : __libc_calloc(nmemb, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : __libc_memalign(alignment, size);
}

static CUfunction load_kernel(void)
{
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, ""));
    CHECK(cuModuleGetFunction(&kernel, module, "mix"));
    return kernel;
}

static void fill(CUfunction kernel, CUdeviceptr block, unsigned value)
{
    void *parameters[] = {&block, &(CUdeviceptr){0}, &(unsigned){1}, &value, &(unsigned){0}};
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
}

/* Four allocations and launches, and one leak. */
static void work(void)
{
    start();
    CUfunction kernel = load_kernel();
    CUdeviceptr leaked = allocate(4096);
    fill(kernel, leaked, 7);
    for (volatile unsigned i = 0; i < 3; i++) {
        unsigned values[2];
        CUdeviceptr block = allocate(4096);
        fill(kernel, block, i);
        CHECK(cuMemcpyDtoH(&values[0], block, sizeof *values));
        CHECK(cuMemcpyDtoH(&values[1], leaked, sizeof *values));
        EXPECT(values[0] == i && values[1] == 7);
        CHECK(cuMemFree(block));
    }
}

static void *library;

static void close_library(void)
{
    dlclose(library);
}

static void exit_at_once(int number)
{
    (void)number;
    exit(3); // NOLINT(bugprone-signal-handler,cert-sig30-c): as so many programs do
}

/* once|onward|signal CALLS: prints whether the library made that many calls. */
SCENARIO(troubled)
{
    library = load("libm.so.6", RTLD_NOW);
    EXPECT(!atexit(close_library));
    signal(SIGTERM, exit_at_once);
    trouble.calls_left = number(arguments[1]);
    trouble.kind = !strcmp(arguments[0], "once")     ? FAIL_ONCE
                   : !strcmp(arguments[0], "onward") ? FAIL_FROM_THEN
                                                     : SIGNAL;
    work();
    if (trouble.kind != FAIL_FROM_THEN)
        trouble.kind = NONE;
    if (trouble.struck)
        EXPECT(write(STDOUT_FILENO, "struck\n", 7) == 7);
}

/* SPARE: how many descriptors are left. */
SCENARIO(hoards_descriptors)
{
    int last = 0;
    for (int fd; (fd = dup(STDIN_FILENO)) >= 0;)
        last = fd;
    for (int i = 0; i < number(arguments[0]); i++)
        close(last - i);
    work();
}

/* BYTES: launches kernels whose names take that much room, which is far quicker than as many
 * bytes of stacks. A simulated kernel is its name and one more word. */
SCENARIO(fills_the_capture)
{
    static char name[16000];
    start();
    size_t count = (size_t)number(arguments[0]) / sizeof name;
    const void **original = (const void **)load_kernel();
    const void **copies = calloc(2 * count, sizeof *copies);
    CUdeviceptr block = allocate(4);
    EXPECT(copies);
    memset(name, 'k', sizeof name - 1);
    for (size_t i = 0; i < count; i++) {
        name[snprintf(name, sizeof name, "%08zu", i)] = 'k';
        copies[2 * i] = name;
        copies[2 * i + 1] = original[1];
        fill((CUfunction)&copies[2 * i], block, 0);
    }
    CHECK(cuMemFree(block));
    free(copies);
    work();
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
