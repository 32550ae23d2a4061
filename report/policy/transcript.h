/* Compares what runs of a program printed. Many programs print a time or an address, so a line
 * counts only if the program's own runs agree on it. */
#pragma once

#include <stddef.h>

/* One stream of one run, or a line of it with its newline. */
struct transcript {
    const char *text;
    size_t size;
};

struct transcript_difference {
    size_t lines, unsteady_lines; /* of the own runs: all, and those on which they disagree */
    size_t line;                  /* from 1, the first steady one that differs; 0 if none does */
    size_t runs;                  /* in which that line differs */
    struct transcript expected, found; /* that line; empty where the output has ended */
};

/* Both have `count` runs, and `count` is not 0. The result points into them. */
struct transcript_difference transcript_compare(const struct transcript *own,
                                                const struct transcript *other, size_t count);
