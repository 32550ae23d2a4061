/* libunwind takes the stacks that quick_walk.c cannot. It runs with its caches off. They are keyed
 * by address and outlive a dlclose, and the lock over them is held while asking the loader, which
 * deadlocks against a thread that allocates inside a dl_iterate_phdr callback. With stack_cache.c
 * most stacks are unwound only once anyway. */
#include "stack/unwind.h"

#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/lock.h"
#include "base/readable.h"
#include "base/settings.h"
#include "shared/capture_format.h"
#include "stack/eh_frame.h"
#include "stack/quick_walk.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <gnu/libc-version.h>
#include <libunwind.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define REG_FRAME_POINTER UNW_X86_64_RBP
#define REG_RETURN_ADDRESS UNW_X86_64_RIP
#define KEPT_REGISTERS UNW_X86_64_RBX, UNW_X86_64_RBP, 12, 13, 14, 15
#define get_context(context) getcontext(context)
#else
#define REG_FRAME_POINTER UNW_AARCH64_X29
#define REG_RETURN_ADDRESS UNW_AARCH64_X30
#define KEPT_REGISTERS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
#define get_context(context) unw_getcontext(context)
#endif

#define SPELLED(name) #name
#define SYMBOL(name) SPELLED(name)

static const int kept_registers[] = {KEPT_REGISTERS};

enum {
    WORD = sizeof(uintptr_t),
    KEPT_COUNT = sizeof kept_registers / sizeof *kept_registers,
    NO_PIPE = INT_MAX,
};

struct libunwind {
    __typeof__(unw_init_local) *init_local;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    __typeof__(unw_get_save_loc) *get_save_loc;
    __typeof__(unw_is_signal_frame) *is_signal_frame;
};

static struct libunwind libunwind;
static atomic_bool loaded;
static const unw_dyn_info_list_t *_Atomic shared_list;

/* libunwind tests an address by writing a byte from it to a pipe that it keeps for ever, though the
 * program may close it and reuse the numbers. These stand-ins answer without any descriptor. */

static int no_pipe2(int fds[2], int flags)
{
    (void)flags;
    fds[0] = fds[1] = NO_PIPE;
    return 0;
}

static ssize_t no_pipe_read(int fd, void *buffer, size_t size)
{
    if (fd != NO_PIPE)
        return read(fd, buffer, size);
    errno = 0;
    return 1;
}

static ssize_t no_pipe_write(int fd, const void *buffer, size_t size)
{
    if (fd != NO_PIPE)
        return write(fd, buffer, size);
    errno = EFAULT;
    return readable_word((uintptr_t)buffer) ? 1 : -1;
}

static long no_pipe_syscall(long number, long a, long b, long c, long d, long e)
{
    if (number == SYS_write)
        return no_pipe_write((int)a, (const void *)b, (size_t)c);
    return syscall(number, a, b, c, d, e);
}

void unwind_share_generated(uintptr_t list)
{
    shared_list = (const unw_dyn_info_list_t *)list;
}

/* Stands in for _U_dyn_info_list_addr. Version 1.6 moved an entry's table by a word, so a list
 * in the other layout is ignored, and frame pointers are followed instead. */
static const unw_dyn_info_list_t *generated_code(void)
{
    static const unw_dyn_info_list_t none;
    const unw_dyn_info_list_t *list = shared_list;
    const unw_dyn_info_t *first = list ? list->first : NULL;
    return first && !first->u.rti.name_ptr && first->u.rti.segbase ? list : &none;
}

bool unwind_load(void)
{
    char path[PATH_MAX];
    void *library = NULL;
    if (settings_beside_library("libgpushim-unwind.so", path))
        library = loader_dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        dlerror();
        void *first;
        backtrace(&first, 1); /* it loads libgcc_s, which is safer now than in a later call */
        return false;
    }
    struct libunwind found = {
        loader_dlsym(library, SYMBOL(unw_init_local)),
        loader_dlsym(library, SYMBOL(unw_step)),
        loader_dlsym(library, SYMBOL(unw_get_reg)),
        loader_dlsym(library, SYMBOL(unw_get_save_loc)),
        loader_dlsym(library, SYMBOL(unw_is_signal_frame)),
    };
    __typeof__(unw_set_caching_policy) *set_caching_policy =
        loader_dlsym(library, SYMBOL(unw_set_caching_policy));
    unw_addr_space_t *space = loader_dlsym(library, SYMBOL(unw_local_addr_space));
    struct dl_phdr_info module;
    if (!found.init_local || !found.step || !found.get_reg || !found.get_save_loc ||
        !found.is_signal_frame || !set_caching_policy || !space ||
        !loader_find((uintptr_t)found.step, &module))
        return false;

    static struct lock once = LOCK_WITH_RANK(LOCK_PRIVATE);
    lock_take(&once);
    if (!loaded && elf_redirect(&module, "pipe2", no_pipe2) &&
        elf_redirect(&module, "read", no_pipe_read) &&
        elf_redirect(&module, "write", no_pipe_write) &&
        elf_redirect(&module, "syscall", no_pipe_syscall) &&
        elf_redirect(&module, "_U_dyn_info_list_addr", generated_code)) {
        /* Twice: the first call initialises the library, which resets the policy. */
        set_caching_policy(*space, UNW_CACHE_NONE);
        set_caching_policy(*space, UNW_CACHE_NONE);
        libunwind = found;
        loaded = true;
    }
    lock_release(&once);
    return loaded;
}

/* Where the cursor's frame finds `reg`, in bytes from the entry frame, or 0. */
static uint32_t slot_of(unw_cursor_t *cursor, int reg, const struct frame *frame)
{
    unw_save_loc_t place;
    if (libunwind.get_save_loc(cursor, reg, &place) != 0 || place.type != UNW_SLT_MEMORY)
        return 0;
    return trace_slot(frame, place.u.addr);
}

/* Version 1.6 leaves a return address signed, and would crash on it in its next step. */
static bool is_signed(unw_cursor_t *cursor)
{
    unw_word_t address = 0;
    libunwind.get_reg(cursor, UNW_REG_IP, &address);
    return address != trace_without_signature(address);
}

static bool step(unw_cursor_t *cursor)
{
    return libunwind.step(cursor) > 0 && !is_signed(cursor);
}

static bool skip_own_frames(unw_cursor_t *cursor, const struct frame *frame)
{
    unw_word_t sp, address;
    for (int i = 0; i < TRACE_OWN_FRAMES; i++) {
        if (!step(cursor) || libunwind.get_reg(cursor, UNW_REG_SP, &sp) != 0 ||
            libunwind.get_reg(cursor, UNW_REG_IP, &address) != 0)
            return false;
        if (trace_starts_at(frame, sp, address))
            return true;
    }
    return false;
}

/* A register that only looks like a frame pointer may point between two stacks. */
UNSANITIZED static uintptr_t word_at(const struct frame *frame, uintptr_t slot)
{
    uintptr_t address = (uintptr_t)frame + slot;
    bool there = slot < readable_in_stack(frame) || readable_word(address);
    return there ? *(const uintptr_t *)address : 0;
}

/* The slot of the caller's stack pointer in a frame that GCC has realigned, or 0. */
static uint32_t find_saved_sp(uintptr_t address, const struct frame *frame, uintptr_t frame_pointer)
{
    struct dl_phdr_info module;
    if (!loader_find(address - 1, &module))
        return 0;
    struct rule rule = eh_frame_rule(&module, address - 1);
    uintptr_t saved_at = frame_pointer + (uintptr_t)rule.cfa * WORD;
    return rule.kind == RULE_REALIGNED ? trace_slot(frame, saved_at) : 0;
}

/* Adds the frames above the first. */
__attribute__((noinline)) static void walk_libunwind(const struct frame *frame, unsigned max_depth,
                                                     struct trace *trace)
{
    unw_context_t context;
    unw_cursor_t cursor;
    get_context(&context);
    if (libunwind.init_local(&cursor, &context) != 0 || !skip_own_frames(&cursor, frame))
        return;

    trace->repeatable = true;
    for (uint32_t saved_sp = 0;;) {
        unw_word_t address = 0, frame_pointer = 0;
        uint32_t guard = slot_of(&cursor, REG_FRAME_POINTER, frame);
        libunwind.get_reg(&cursor, REG_FRAME_POINTER, &frame_pointer);
        if (!step(&cursor) || libunwind.get_reg(&cursor, UNW_REG_IP, &address) != 0 || !address) {
            trace->repeatable &= !is_signed(&cursor);
            return;
        }
        if (trace->depth == max_depth) {
            trace->truncated = true;
            return;
        }
        uint32_t below = trace->steps[trace->depth - 1].slot;
        uint32_t slot = slot_of(&cursor, REG_RETURN_ADDRESS, frame);
        uintptr_t pointed_at = frame_pointer - (uintptr_t)frame;
        bool guarded = pointed_at > below && pointed_at <= slot;
        if (slot <= below || (guarded && !guard) || libunwind.is_signal_frame(&cursor) > 0)
            trace->repeatable = false;

        /* Past a gap, a frame without a frame pointer of its own is placed by the saved sp. */
        bool has_record = trace->repeatable && guarded && pointed_at % WORD == 0 &&
                          pointed_at < slot && word_at(frame, pointed_at + WORD) == address;
        if (saved_sp && !has_record)
            guard = saved_sp;
        else if (!guarded)
            guard = 0;
        saved_sp = 0;
        if (has_record && pointed_at + WORD != slot) {
            saved_sp = find_saved_sp(trace->steps[trace->depth - 1].address, frame, frame_pointer);
            trace->repeatable = saved_sp != 0;
            slot = (uint32_t)pointed_at + WORD;
        }
        trace->steps[trace->depth++] = (struct trace_step){address, slot, guard};
    }
}

__attribute__((noinline)) static void walk_glibc(const struct frame *frame, unsigned max_depth,
                                                 struct trace *trace)
{
    void *addresses[TRACE_OWN_FRAMES + CAPTURE_MAX_FRAMES + 1];
    int count = backtrace(addresses, (int)(TRACE_OWN_FRAMES + max_depth + 1)), i = 0;
    while (i < count && (uintptr_t)addresses[i] != frame->return_address)
        i++;
    for (i++; i < count && trace->depth < max_depth; i++)
        trace->steps[trace->depth++] = (struct trace_step){.address = (uintptr_t)addresses[i]};
    trace->truncated = i < count;
}

struct trace *unwind(const struct frame *frame, unsigned max_depth)
{
    struct trace *trace = malloc(sizeof *trace + max_depth * sizeof *trace->steps);
    if (!trace)
        return NULL;
    *trace = (struct trace){.unloads = loader_counts().unloads, .depth = 1};
    trace->steps[0] =
        (struct trace_step){frame->return_address, offsetof(struct frame, return_address), 0};
    if (quick_walk(frame, max_depth, trace))
        return trace;
    loader_walk_begin();
    if (loaded)
        walk_libunwind(frame, max_depth, trace);
    else
        walk_glibc(frame, max_depth, trace);
    loader_walk_end();
    return trace;
}

__attribute__((noinline)) static size_t walk_registers(const struct frame *frame,
                                                       const struct dl_phdr_info *libc,
                                                       struct kept_word words[UNWIND_MOST_WORDS])
{
    unw_context_t context;
    unw_cursor_t cursor;
    get_context(&context);
    if (libunwind.init_local(&cursor, &context) != 0 || !skip_own_frames(&cursor, frame))
        return 0;
    size_t count = 0;
    for (int i = 0; i < CAPTURE_HELD_FRAMES; i++) {
        unw_cursor_t inner = cursor;
        unw_word_t address, own, inherited;
        if (libunwind.get_reg(&inner, UNW_REG_IP, &address) != 0 ||
            loader_contains(libc, address) || !step(&cursor))
            break;
        for (size_t j = 0; j < KEPT_COUNT; j++) {
            int reg = kept_registers[j];
            if (libunwind.get_reg(&inner, reg, &own) != 0 ||
                libunwind.get_reg(&cursor, reg, &inherited) != 0 ||
                (own == inherited && slot_of(&inner, reg, frame) == slot_of(&cursor, reg, frame)))
                continue;
            struct kept_word *word = words;
            while (word < words + count && word->value != own)
                word++;
            if (word == words + count)
                words[count++] = (struct kept_word){.value = own};
            word->changed |= (own != inherited) << i;
            word->saved |= 1 << i;
        }
    }
    return count;
}

size_t unwind_kept_words(const struct frame *frame, struct kept_word words[UNWIND_MOST_WORDS])
{
    struct dl_phdr_info libc;
    if (!loaded || !loader_find((uintptr_t)gnu_get_libc_version(), &libc))
        return 0;
    loader_walk_begin();
    size_t count = walk_registers(frame, &libc, words);
    loader_walk_end();
    return count;
}
