#include "base/loader.h"

#include "base/clock.h"
#include "base/hints.h"
#include "base/lock.h"
#include "base/log.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

static atomic_int walkers, forkers;

UNSANITIZED void *loader_libc_dlsym(void)
{
    static void *_Atomic found;
    void *function = atomic_load_explicit(&found, memory_order_relaxed);
    if (!function) {
        function = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        atomic_store_explicit(&found, function, memory_order_relaxed);
    }
    return function;
}

UNSANITIZED void *loader_dlsym(void *handle, const char *name)
{
    /* No tail call: dlsym takes its caller from the return address. */
    void *volatile result = ((void *(*)(void *, const char *))loader_libc_dlsym())(handle, name);
    return result;
}

UNSANITIZED static void *next(void *_Atomic *found, const char *name)
{
    void *function = atomic_load_explicit(found, memory_order_relaxed);
    if (!function) {
        function = loader_dlsym(RTLD_NEXT, name);
        atomic_store_explicit(found, function, memory_order_relaxed);
    }
    return function;
}

UNSANITIZED void *loader_next_dlsym(void)
{
    static void *_Atomic found;
    return next(&found, "dlsym");
}

UNSANITIZED void *loader_next_dlopen(void)
{
    static void *_Atomic found;
    return next(&found, "dlopen");
}

void *loader_dlopen(const char *path, int flags)
{
    return ((void *(*)(const char *, int))loader_next_dlopen())(path, flags);
}

int loader_dlclose(void *handle)
{
    static void *_Atomic found;
    return ((int (*)(void *))next(&found, "dlclose"))(handle);
}

bool loader_is_ours(const void *handle)
{
    static void *_Atomic ours;
    Dl_info info;
    void *map;
    if (!ours && dladdr1(&ours, &info, &map, RTLD_DL_LINKMAP))
        ours = map;
    return handle && handle == ours;
}

/* A walk and a fork each wait 0.25 s at most: one may hold a lock that the other needs. */
static void wait_for_none(const atomic_int *count)
{
    for (int tries = 0; atomic_load(count) && tries < 5000; tries++)
        clock_sleep(POLL_INTERVAL);
}

void loader_walk_begin(void)
{
    lock_check_order(LOCK_LOADER);
    atomic_fetch_add(&walkers, 1);
    for (int tries = 0; atomic_load(&forkers) && tries < 5000; tries++) {
        atomic_fetch_sub(&walkers, 1);
        clock_sleep(POLL_INTERVAL);
        atomic_fetch_add(&walkers, 1);
    }
}

void loader_walk_end(void)
{
    atomic_fetch_sub(&walkers, 1);
}

void loader_before_fork(void)
{
    atomic_fetch_add(&forkers, 1);
    wait_for_none(&walkers);
}

void loader_after_fork(bool in_child)
{
    if (in_child) {
        atomic_store(&walkers, 0);
        atomic_store(&forkers, 0);
    } else {
        atomic_fetch_sub(&forkers, 1);
    }
}

void loader_walk(int (*visit)(struct dl_phdr_info *module, size_t size, void *data), void *data)
{
    loader_walk_begin();
    dl_iterate_phdr(visit, data);
    loader_walk_end();
}

static int read_counts(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    *(struct loader_counts *)data = (struct loader_counts){module->dlpi_adds, module->dlpi_subs};
    return 1;
}

struct loader_counts loader_counts(void)
{
    struct loader_counts counts = {0};
    loader_walk(read_counts, &counts);
    return counts;
}

const Elf64_Phdr *loader_segment(const struct dl_phdr_info *module, uintptr_t address)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool loader_contains(const struct dl_phdr_info *module, uintptr_t address)
{
    return loader_segment(module, address);
}

static int clear_if_before_us(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    uintptr_t *address = data;
    if (loader_contains(module, *address))
        *address = 0;
    return !*address || loader_contains(module, (uintptr_t)&walkers);
}

bool loader_comes_before_us(uintptr_t address)
{
    loader_walk(clear_if_before_us, &address);
    return !address;
}

struct search {
    uintptr_t address;
    struct dl_phdr_info *module;
    bool found;
};

static int match_address(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    search->found = loader_contains(module, search->address);
    if (search->found)
        *search->module = *module;
    return search->found;
}

bool loader_find(uintptr_t address, struct dl_phdr_info *module)
{
    struct search search = {address, module, false};
    loader_walk(match_address, &search);
    return search.found;
}

/* The linker defines these two. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));

bool loader_is_our_code(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_etext;
}

void *loader_dlsym_from(const void *caller, const char *name)
{
    Dl_info info;
    void *module = dladdr(caller, &info) && info.dli_fname
                       ? loader_dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    void *address = module ? loader_dlsym(module, name) : NULL;
    if (module)
        loader_dlclose(module);
    return loader_is_our_code(address) ? NULL : address;
}

/* A line reads "START-END rwxp OFFSET DEVICE INODE PATH". */
static bool parse_mapping(char *line, struct loader_mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    mapping->path = *line == '-' ? strchr(line, '/') : NULL;
    if (!mapping->path)
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    mapping->executable = line[3] == 'x';
    return true;
}

bool loader_mappings(bool (*visit)(const struct loader_mapping *mapping, void *data), void *data)
{
    struct file_calls saved;
    file_calls_begin(&saved);
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    char buffer[PATH_MAX + 128];
    bool found = false;
    ssize_t got;
    for (size_t held = 0; !found && (got = read(fd, buffer + held, sizeof buffer - held)) > 0;) {
        char *line = buffer, *end = buffer + held + got, *newline;
        for (; !found && (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            struct loader_mapping mapping;
            *newline = '\0';
            found = parse_mapping(line, &mapping) && visit(&mapping, data);
        }
        held = (size_t)(end - line) % sizeof buffer; /* a line that fills it is dropped */
        memmove(buffer, line, held);
    }
    if (fd >= 0)
        close(fd);
    file_calls_end(&saved);
    return found;
}
