/* The Mann-Whitney test, in the form of Hodges and Lehmann's interval: the ratios of all pairs of
 * runs, less as many at each end as chance could put there. It goes by ranks, so it assumes no
 * shape of the noise, and one disturbed run cannot sway it. */
#include "policy/speedup.h"

#include "base/util.h"

#include <math.h>
#include <stdlib.h>

#define DEVIATIONS 2.5 /* that chance exceeds about once in 100 times */

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double speedup_median(double *values, size_t count)
{
    sort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct speedup speedup_measure(const double *before, const double *after, size_t count)
{
    size_t pairs = count * count;
    double *ratios = allocate(pairs, sizeof *ratios);
    for (size_t i = 0; i < pairs; i++)
        ratios[i] = before[i / count] / after[i % count];
    struct speedup speedup = {speedup_median(ratios, pairs), 0, INFINITY};
    if (count >= SPEEDUP_LEAST_RUNS) {
        double deviation = sqrt((double)pairs * (double)(2 * count + 1) / 12);
        size_t dropped = (size_t)((double)(pairs - 1) / 2 - DEVIATIONS * deviation);
        speedup.least = ratios[dropped];
        speedup.most = ratios[pairs - 1 - dropped];
    }
    free(ratios);
    return speedup;
}

bool speedup_is_noise(struct speedup speedup)
{
    return speedup.least <= 1 && speedup.most >= 1;
}
