/* A reused block looks like a new allocation of the size that was asked for. */
#include "behaviour.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t attribute(CUpointer_attribute which, CUdeviceptr address)
{
    uint64_t value = 0;
    OK(cuPointerGetAttribute(&value, which, address));
    return value;
}

TEST(ranges_are_those_requested)
{
    static const size_t sizes[] = {1000, LARGE + 8};
    warm(sizes[0]);
    warm(sizes[1]);
    for (size_t i = 0; i < 2 * LENGTH(sizes); i++) {
        size_t wanted = sizes[i / 2] - i % 2 * 100, size;
        CUdeviceptr block = allocate(wanted), base;
        OK(cuMemGetAddressRange(&base, &size, block + 10));
        EXPECT(base == block && size == wanted);
        OK(cuMemGetAddressRange(NULL, NULL, block));
        EXPECT_EQUAL(cuMemGetAddressRange(&base, &size, block + wanted), CUDA_ERROR_NOT_FOUND);
        EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, block + 10), wanted);
        EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, block + 10), block);
        OK(cuMemFree(block));
    }
    expect_report("cache_hits >= 4");
}

TEST(a_freed_block_is_unknown)
{
    unsigned type = 1;
    CUdeviceptr block = allocate(LARGE);
    OK(cuMemFree(block));
    for (CUdeviceptr address = block; address <= block + 8; address += 8) {
        EXPECT_EQUAL(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address),
                     CUDA_ERROR_INVALID_VALUE);
        OK(cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                  (void *[]){&type}, address));
        EXPECT_EQUAL(type, 0);
        EXPECT_EQUAL(cuMemGetAddressRange(&(CUdeviceptr){0}, NULL, address), CUDA_ERROR_NOT_FOUND);
    }
}

TEST(a_buffer_id_never_comes_back)
{
    uint64_t ids[4];
    warm(SMALL);
    for (size_t i = 0; i < LENGTH(ids); i++) {
        CUdeviceptr block = allocate(SMALL);
        ids[i] = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
        EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block + 8), ids[i]);
        for (size_t j = 0; j < i; j++)
            EXPECT(ids[j] != ids[i]);
        OK(cuMemFree(block));
    }
    expect_report("cache_hits == 4");
}

TEST(blocks_are_aligned)
{
    for (size_t size = 1; size < 8 * MIB; size = size * 3 + 1) {
        warm(2 * size);
        EXPECT_EQUAL(allocate(size) % (size > MIB ? 2 * MIB : 512), 0);
    }
}

TEST(sync_memops_stays_with_its_block)
{
    CUdeviceptr marked = allocate(1000), neighbour = allocate(1000);
    OK(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, marked));
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, neighbour), 0);
    OK(cuMemFree(marked));
    EXPECT(!driver_holds(marked));
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, allocate(1000)), 0);
}

static void read_as_the_peer(void)
{
    for (uint32_t value = 1; value <= 2; value++) {
        CUipcMemHandle handle;
        CUdeviceptr opened;
        EXPECT(fread(&handle, sizeof handle, 1, stdin) == 1);
        OK(cuIpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        EXPECT_EQUAL(word_at(opened), value);
        EXPECT_EQUAL(word_at(opened + SMALL - 4), value);
    }
}

static void run_peer(const CUipcMemHandle handles[2])
{
    int channel[2], status;
    EXPECT(pipe(channel) == 0 && write(channel[1], handles, 2 * sizeof *handles) > 0);
    unsetenv("LD_PRELOAD");
    pid_t peer = fork();
    if (!peer) {
        dup2(channel[0], STDIN_FILENO);
        execl("/proc/self/exe", "peer", "ipc_handles_open_in_an_unshimmed_peer", "1", NULL);
        _exit(1);
    }
    EXPECT(waitpid(peer, &status, 0) == peer && status == 0);
}

TEST(ipc_handles_open_in_an_unshimmed_peer)
{
    if (variant) {
        read_as_the_peer();
        return;
    }
    CUdeviceptr blocks[2];
    CUipcMemHandle handles[2];
    warm(SMALL);
    for (uint32_t i = 0; i < 2; i++) {
        blocks[i] = allocate(SMALL);
        OK(mix(stream_a, blocks[i], 0, SMALL, i + 1, SLOW_US));
    }
    cycle(LARGE); /* its free is the only sync */
    for (int i = 0; i < 2; i++)
        OK(cuIpcGetMemHandle(&handles[i], blocks[i]));
    run_peer(handles);
    OK(cuMemFree(blocks[0]));
    OK(cuMemFree(blocks[1]));
    expect_report("cache_hits == 2 and waited_frees == 3");
}
