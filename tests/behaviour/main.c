/* usage: behaviour [TEST VARIANT]    Without arguments it lists the tests. */
#include "behaviour.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>

unsigned variant;

static struct test *tests;

void register_test(struct test *test)
{
    test->next = tests;
    tests = test;
}

void expect_report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("expect ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void cycle(size_t size)
{
    OK(cuMemFree(allocate(size)));
}

void warm(size_t size)
{
    cycle(size);
    cycle(size);
    OK(cuCtxSynchronize());
}

CUdeviceptr cycle_until_cached(size_t size)
{
    for (int tries = 1;; tries++, sleep_ms(10)) {
        CUdeviceptr block = allocate(size);
        OK(cuMemFree(block));
        if (driver_holds(block))
            return block;
        EXPECT(tries < 3000);
    }
}

size_t free_memory(void)
{
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

size_t percent(unsigned share)
{
    size_t total;
    OK(cuDeviceTotalMem(&total, 0));
    return total / 100 * share;
}

bool driver_holds(CUdeviceptr address)
{
    /* The library does not hook dlvsym. */
#ifdef __x86_64__
    __typeof__(&dlsym) find = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
    __typeof__(&dlsym) find = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#endif
    __typeof__(&cuMemGetAddressRange) get_range =
        find(dlopen("libcuda.so.1", RTLD_NOW), "cuMemGetAddressRange_v2");
    return get_range(&address, NULL, address) == CUDA_SUCCESS;
}

atomic_uint *start_waiting_kernel(void)
{
    atomic_uint *flag;
    OK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_PORTABLE));
    *flag = 0;
    OK(await(stream_a, (uintptr_t)flag));
    return flag;
}

static void *sleep_and_set(void *flag)
{
    sleep_ms(100);
    atomic_store((atomic_uint *)flag, 1);
    return NULL;
}

void set_flag_later(atomic_uint *flag)
{
    pthread_t setter;
    EXPECT(pthread_create(&setter, NULL, sleep_and_set, flag) == 0 && pthread_detach(setter) == 0);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && !strcmp(argv[1], "neighbour"))
        return neighbour_main();
    for (const struct test *test = tests; test; test = test->next) {
        if (argc == 1) {
            printf("%s %u %d %d %d %s\n", test->name, test->variants, test->simulated,
                   test->shimmed, test->alone, test->environment ? test->environment : "");
        } else if (argc == 3 && !strcmp(argv[1], test->name)) {
            variant = (unsigned)strtoul(argv[2], NULL, 10);
            kit_start();
            test->run();
            return 0;
        }
    }
    return argc == 1 ? 0 : 2;
}
