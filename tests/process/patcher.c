/* A model of UCX's memory hooks, which must see every release. It finds cuMemFree as UCX does, then
 * either overwrites its first instructions or rewrites the program's GOT. */
#include "patcher.h"

#include "base/elf_image.h"
#include "scenario.h"

#include <stdint.h>
#include <sys/mman.h>

struct patcher_counts patcher_counts;

static CUresult (*original)(CUdeviceptr block);

static CUresult on_free(CUdeviceptr block)
{
    CUdeviceptr base = 0;
    size_t size = 0;
    CHECK(cuMemGetAddressRange(&base, &size, block));
    EXPECT(base == block);
    patcher_counts.frees++;
    patcher_counts.bytes += size;
    return original(block);
}

static void *find_original(void)
{
    void *function = dlsym(RTLD_NEXT, "cuMemFree_v2");
    return function ? function : dlsym(RTLD_DEFAULT, "cuMemFree_v2");
}

static int redirect_program(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size, (void)data;
    EXPECT(elf_redirect(module, "cuMemFree_v2", on_free));
    return 1;
}

void patcher_rewrite_got(void)
{
    original = find_original();
    dl_iterate_phdr(redirect_program, NULL);
}

#ifdef __x86_64__
enum {
    JUMP_SIZE = 12,
};

/* mov $target, %rax; jmp *%rax */
static void write_jump(uint8_t *at, const void *target)
{
    memcpy(at, (uint8_t[]){0x48, 0xb8}, 2);
    memcpy(at + 2, &target, sizeof target);
    memcpy(at + 10, (uint8_t[]){0xff, 0xe0}, 2);
}

static void make_writable(uint8_t *code)
{
    uintptr_t offset = (uintptr_t)code % (uintptr_t)getpagesize();
    EXPECT(!mprotect(code - offset, offset + JUMP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC));
}

/* By UCX's own code, which knows how to move only a few instructions. It has to move the most when
 * the hook is far away. */
void patcher_move_prologue(void)
{
    int8_t (*patch)(void *function, void *hook, const char *name, void *original, void *undo) =
        dlsym(load("libucs.so.0", RTLD_NOW), "ucm_bistro_patch");
    uint8_t *far = mmap(NULL, JUMP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    EXPECT(far != MAP_FAILED);
    write_jump(far, on_free);
    EXPECT(patch(find_original(), far, "cuMemFree_v2", &original, NULL) == 0);
}

static uint8_t *entry, first_bytes[JUMP_SIZE];

/* The simulated driver's prologue is the compiler's choice, so it is put back for each call. */
static CUresult call_unpatched(CUdeviceptr block)
{
    memcpy(entry, first_bytes, JUMP_SIZE);
    CUresult result = ((CUresult(*)(CUdeviceptr))entry)(block);
    write_jump(entry, on_free);
    return result;
}

void patcher_overwrite_driver(void)
{
    void *(*own_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    entry = own_dlsym(load("libcuda.so.1", RTLD_NOW), "cuMemFree_v2");
    memcpy(first_bytes, entry, JUMP_SIZE);
    original = call_unpatched;
    make_writable(entry);
    write_jump(entry, on_free);
}
#endif
