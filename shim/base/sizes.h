/* Arithmetic on sizes and counts. */
#pragma once

#include <stddef.h>

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* a - b, or 0. */
static inline size_t excess(size_t a, size_t b)
{
    return a - smaller(a, b);
}
