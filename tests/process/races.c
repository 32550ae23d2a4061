/* Threads that meet inside the library at its start, or in the loader. */
#include "scenario.h"

#include <link.h>

static pthread_barrier_t together;

static void *initialise(void *unused)
{
    pthread_barrier_wait(&together);
    CHECK(cuInit(0));
    return unused;
}

SCENARIO(racing_init)
{
    pthread_t threads[8];
    pthread_barrier_init(&together, NULL, LENGTH(threads));
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = spawn(initialise, NULL);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    start();
    for (int i = 0; i < 5; i++)
        churn(4096);
}

static int free_in_the_loader(struct dl_phdr_info *module, size_t size, void *block)
{
    (void)module, (void)size;
    pthread_barrier_wait(&together);
    usleep(300000); /* until the other thread's free wants the loader's lock */
    CHECK(cuMemFree((CUdeviceptr)block));
    return 1;
}

static void *walk_modules(void *block)
{
    start();
    dl_iterate_phdr(free_in_the_loader, block);
    return NULL;
}

SCENARIO(loader_lock)
{
    start();
    pthread_barrier_init(&together, NULL, 2);
    CUdeviceptr mine = allocate(4096);
    pthread_t walker = spawn(walk_modules, (void *)allocate(4096));
    pthread_barrier_wait(&together);
    CHECK(cuMemFree(mine));
    pthread_join(walker, NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    return play(argv);
}
