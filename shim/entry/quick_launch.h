/* The two commonest launches are C functions with their 11 arguments, in place of a stub. */
#pragma once

#include <stdint.h>

#define LAUNCH_WORDS                                                                   \
    uintptr_t kernel, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
        uintptr_t f, uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j

int quick_cuLaunchKernel(LAUNCH_WORDS);
int quick_cuLaunchKernel_ptsz(LAUNCH_WORDS);
