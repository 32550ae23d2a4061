/* How much faster one set of timed runs is than another, and whether that is more than noise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SPEEDUP_LEAST_RUNS = 5 /* with fewer, chance alone puts one set before the other too often */
};

struct speedup {
    double times;       /* as fast as before; below 1 if slower */
    double least, most; /* its 99% confidence interval; 0 and infinity after too few runs */
};

/* Both have `count` times above 0, and `count` is not 0. */
struct speedup speedup_measure(const double *before, const double *after, size_t count);
bool speedup_is_noise(struct speedup speedup);

/* Sorts them. */
double speedup_median(double *values, size_t count);
