/* The addresses that the program is given in place of the driver's. stubs.S has their code. */
#pragma once

#define STUB_SIZE 32
#define TRAMPOLINE_SIZE 16
#define TRAMPOLINES 512

#ifndef __ASSEMBLER__
#include "driver/driver.h"

/* The library's own definition of a hooked entry point, whoever else exports its name. */
void *stubs_for_row(enum row row);

/* What to give out for the driver's `address`. For NO_ROW that may be a trampoline, which notes
 * the call of an unknown entry point and jumps on. */
void *stubs_replace(void *address, enum row row, const char *name);

/* What a C function returns to the assembly's `detour`. With `jump` set the call goes on there, its
 * registers and return address untouched, so that RTLD_NEXT and RUNPATH still mean the caller's.
 * Otherwise the call returns `result`. */
struct detour {
    void *result, *jump;
};

__attribute__((used)) struct detour detour_unknown(void *first, void *second, void *caller,
                                                   unsigned slot);
#endif
