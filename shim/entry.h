/* What the assembly in entry_*.S offers and calls. */
#pragma once

#define ENTRY_HOOK_SIZE 32
#define ENTRY_STRANGER_SIZE 16
#define ENTRY_STRANGERS 512

#ifndef __ASSEMBLER__
#include "frame.h"

/* One stub per row of hooks.def, and one trampoline per unknown entry point. The exported names
 * would not do to find the stubs: the program may define them too. */
extern const char entry_hooks[], entry_strangers[], entry_dlsym[], entry_dlopen[];

#define FROM_ASSEMBLY __attribute__((used))

FROM_ASSEMBLY int call_dispatch(unsigned row, struct frame *frame);

/* The runtime asks for the current context in every call, so that stub is one jump: to the driver
 * while the session runs, and otherwise to the usual stub, which is this. */
extern const char entry_dispatch_context[];
extern const void *_Atomic entry_context_target;

/* The two commonest launches have these in place of a stub, with their 11 arguments. */
#define ENTRY_LAUNCH_WORDS                                                             \
    uintptr_t kernel, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
        uintptr_t f, uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j
int quick_cuLaunchKernel(ENTRY_LAUNCH_WORDS);
int quick_cuLaunchKernel_ptsz(ENTRY_LAUNCH_WORDS);

/* With `jump` set the call goes on there, its registers and return address untouched, so that
 * RTLD_NEXT and RUNPATH still mean the caller's. Otherwise it returns `result`. */
struct detour {
    void *result, *jump;
};

FROM_ASSEMBLY struct detour detour_dlsym(void *handle, const char *name, void *caller);
FROM_ASSEMBLY struct detour detour_dlopen(void *path, void *flags, void *caller);
FROM_ASSEMBLY struct detour detour_stranger(void *first, void *second, void *caller, unsigned slot);
#endif
