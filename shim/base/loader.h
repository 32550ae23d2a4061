/* The dynamic loader's own entry points, and the modules that it has mapped. Call none of this
 * with a lock held. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* The C library's dlsym, behind ours. RTLD_NEXT searches from this library on. */
void *loader_dlsym(void *handle, const char *name);
void *loader_dlopen(const char *path, int flags);
int loader_dlclose(void *handle);

/* Whether a handle from dlopen is this library's. */
bool loader_is_ours(const void *handle);
bool loader_is_our_code(const void *address);

/* Looks in the caller's module and its dependencies. NULL if that finds our own definition. */
void *loader_dlsym_from(const void *caller, const char *name);

/* The C library's dlsym itself, whoever hooks it. */
void *loader_libc_dlsym(void);

/* Where a program's call would have gone without us: another preload, or the C library. */
void *loader_next_dlsym(void);
void *loader_next_dlopen(void);

/* dl_iterate_phdr holds a lock that fork does not reset, so a child forked during a walk of ours
 * could hang in its next dlopen. Walks stand between these two, and fork waits for them. */
void loader_walk_begin(void);
void loader_walk_end(void);
void loader_before_fork(void);
void loader_after_fork(bool in_child);

void loader_walk(int (*visit)(struct dl_phdr_info *module, size_t size, void *data), void *data);

struct loader_counts {
    unsigned long long loads, unloads;
};
struct loader_counts loader_counts(void);

/* The loaded segment that holds `address`, or NULL. */
const Elf64_Phdr *loader_segment(const struct dl_phdr_info *module, uintptr_t address);
bool loader_contains(const struct dl_phdr_info *module, uintptr_t address);

/* Whether the module that holds `address` is searched before this library. */
bool loader_comes_before_us(uintptr_t address);

/* The module that holds `address`. Its pointers last while it stays loaded. */
bool loader_find(uintptr_t address, struct dl_phdr_info *module);

struct loader_mapping {
    uintptr_t start, end;
    bool executable;
    const char *path;
};

/* The files that the kernel has mapped, in every namespace, until `visit` returns true, which is
 * then the result. It does not use malloc, so a signal handler's exit may come here. */
bool loader_mappings(bool (*visit)(const struct loader_mapping *mapping, void *data), void *data);
