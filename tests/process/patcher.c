/* A model of UCX's memory hooks, which must see every release. It finds cuMemFree as UCX does, then
 * either overwrites its first instructions or rewrites the program's GOT. */
#include "patcher.h"

#include "image.h"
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
    EXPECT(image_redirect(module, "cuMemFree_v2", on_free));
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

static void write_jump(uint8_t *at, const void *target, bool keep_rax)
{
    /* mov $target, %rax; jmp *%rax, or the same through %r10, which is a byte longer. */
    memcpy(at, keep_rax ? (uint8_t[]){0x49, 0xba} : (uint8_t[]){0x48, 0xb8}, 2);
    memcpy(at + 2, &target, sizeof target);
    memcpy(at + 10, keep_rax ? (uint8_t[]){0x41, 0xff, 0xe2} : (uint8_t[]){0xff, 0xe0},
           keep_rax ? 3 : 2);
}

/* The few instructions that such a tool knows how to move. */
static size_t instruction_size(const uint8_t *at)
{
    static const struct {
        const char *start;
        size_t size;
    } known[] = {
        {"\xf3\x0f\x1e\xfa", 4}, /* endbr64 */
        {"\x55", 1},             /* push %rbp */
        {"\x48\x89\xe5", 3},     /* mov %rsp, %rbp */
        {"\x48\x81\xec", 7},     /* sub $imm32, %rsp */
        {"\x41\xbb", 6},         /* mov $imm32, %r11d */
    };
    for (size_t i = 0; i < LENGTH(known); i++) {
        if (!memcmp(at, known[i].start, strlen(known[i].start)))
            return known[i].size;
    }
    EXPECT(!"a prologue that can be moved");
    return 0;
}

static void make_writable(uint8_t *code)
{
    uintptr_t offset = (uintptr_t)code % (uintptr_t)getpagesize();
    EXPECT(!mprotect(code - offset, offset + JUMP_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC));
}

void patcher_move_prologue(void)
{
    uint8_t *function = find_original();
    uint8_t *moved =
        mmap(NULL, 64, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(moved != MAP_FAILED);
    size_t size = 0;
    while (size < JUMP_SIZE)
        size += instruction_size(function + size);
    memcpy(moved, function, size);
    write_jump(moved + size, function + size, true);
    original = (void *)moved;
    make_writable(function);
    write_jump(function, on_free, false);
}

static uint8_t *entry, first_bytes[JUMP_SIZE];

/* The simulated driver's prologue is the compiler's choice, so it is put back for each call. */
static CUresult call_unpatched(CUdeviceptr block)
{
    memcpy(entry, first_bytes, JUMP_SIZE);
    CUresult result = ((CUresult(*)(CUdeviceptr))entry)(block);
    write_jump(entry, on_free, false);
    return result;
}

void patcher_overwrite_driver(void)
{
    void *(*own_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    entry = own_dlsym(load("libcuda.so.1", RTLD_NOW), "cuMemFree_v2");
    memcpy(first_bytes, entry, JUMP_SIZE);
    original = call_unpatched;
    make_writable(entry);
    write_jump(entry, on_free, false);
}
#endif
