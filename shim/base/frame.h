/* What an entry stub leaves on the stack: the argument registers, then the frame record, then the
 * caller's own stack arguments. Every argument of a hooked call is an integer or a pointer, or a
 * struct that is passed like them, so one layout serves all. */
#pragma once

#include <stdint.h>

enum {
#ifdef __x86_64__
    FRAME_REGISTERS = 6,
#else
    FRAME_REGISTERS = 8,
#endif
    FRAME_STACK_WORDS = 8,
};

struct frame {
    uintptr_t registers[FRAME_REGISTERS];
    uintptr_t frame_pointer;
    uintptr_t return_address;
    uintptr_t stack[];
};
