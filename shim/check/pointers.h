/* Where this process's pointers point, so that a digest can leave addresses out. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct pointers {
    struct pointer_range {
        uint64_t start, length;
    } ranges[3]; /* mappings, the GPU's among them; the heap; the stack */
};

void pointers_note(uint64_t address, size_t size); /* needs the global lock */
struct pointers pointers_now(void);
