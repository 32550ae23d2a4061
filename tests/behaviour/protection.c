/* Pinned memory that the program has made read-only. */
#include "behaviour.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *pinned(size_t size)
{
    void *block;
    OK(cuMemAllocHost(&block, size));
    return block;
}

static void protect(const char *block, size_t size)
{
    size_t offset = (uintptr_t)block % (size_t)getpagesize();
    EXPECT(!mprotect((char *)block - offset, offset + size, PROT_READ));
}

static bool is_writable(char *byte)
{
    int zeros = open("/dev/zero", O_RDONLY);
    bool written = read(zeros, byte, 1) == 1;
    close(zeros);
    return written;
}

static const size_t sizes[] = {100, 5000, 64 * KIB, LARGE};

TEST(a_pinned_blocks_protection_ends_with_it, .variants = 4)
{
    size_t size = sizes[variant];
    for (int round = 0; round < 6; round++) {
        char *table = pinned(size);
        EXPECT(!table[0] && !table[size - 1]);
        memset(table, 1, size);
        protect(table, size);
        OK(cuMemFreeHost(table));
    }
    expect_report("cache_hits >= 3");
}

TEST(the_same_holds_without_clearing, .shimmed = true, .environment = FAST)
{
    for (int round = 0; round < 3; round++) {
        char *table = pinned(5000);
        memset(table, 1, 5000);
        protect(table, 5000);
        OK(cuMemFreeHost(table));
    }
    expect_report("cache_hits == 2");
}

/* A fork sends the table to the driver, while a cached block keeps its page mapped. That block
 * serves the next request in the first variant, and the driver does in the second. */
TEST(the_same_holds_for_a_block_that_the_driver_frees, .variants = 2)
{
    size_t size = variant ? 64 * KIB : 100, next = variant ? 5000 : 100;
    char *table = pinned(size);
    OK(cuMemFreeHost(pinned(size)));
    if (!fork())
        _exit(0);
    protect(table, size);
    OK(cuMemFreeHost(table));
    table = pinned(next);
    EXPECT(is_writable(table) && is_writable(table + next - 1));
    expect_report("cache_hits == %d", !variant);
}

/* The two share a page, which is the first one's last. */
TEST(a_neighbours_protection_outlasts_a_pinned_block, .variants = 4)
{
    size_t size = variant & 1 ? 100 : 5000;
    char *first = pinned(size), *second = pinned(size);
    EXPECT((uintptr_t)(first + size - 1) / 4096 == (uintptr_t)second / 4096);
    char *kept = variant & 2 ? first : second, *shared = variant & 2 ? first + size - 1 : second;
    protect(kept, size);
    OK(cuMemFreeHost(kept == first ? second : first));
    OK(cuMemFreeHost(pinned(100)));
    EXPECT(!is_writable(shared));
    OK(cuMemFreeHost(kept));
    for (int i = 0; i < 2; i++)
        memset(pinned(size), 1, size);
}

TEST(a_pinned_block_reads_zero_beyond_a_protected_neighbour, .shimmed = true)
{
    char *neighbour = pinned(100), *block = pinned(64 * KIB);
    memset(block, 1, 64 * KIB);
    protect(neighbour, 100);
    OK(cuMemFreeHost(block));
    EXPECT(pinned(64 * KIB) == block && !block[32 * KIB] && !block[64 * KIB - 1]);
}

/* It spins, so that both threads leave at the same moment. */
static void meet(void)
{
    static atomic_uint arrivals;
    for (unsigned both = (arrivals++ | 1) + 1; arrivals < both;)
        sched_yield();
}

static void *protect_and_free_in_step(void *unused)
{
    OK(cuCtxSetCurrent(context));
    for (int round = 0; round < 200; round++) {
        meet();
        char *block = pinned(100);
        EXPECT(!block[1] && is_writable(block));
        block[1] = 1;
        meet();
        protect(block, 100);
        OK(cuMemFreeHost(block));
    }
    return unused;
}

TEST(two_threads_get_writable_pinned_blocks_in_one_page, .shimmed = true)
{
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, protect_and_free_in_step, NULL));
    protect_and_free_in_step(NULL);
    pthread_join(thread, NULL);
}
