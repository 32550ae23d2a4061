#pragma once

#include <stddef.h>

extern struct patcher_counts {
    size_t frees, bytes;
} patcher_counts;

void patcher_rewrite_got(void);

/* On x86-64 only. */
void patcher_move_prologue(void);
void patcher_overwrite_driver(void);
