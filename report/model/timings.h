/* What GPUSHIM_KERNEL_TIME measured: kernels and copies by GPU time, driver calls by host time. */
#pragma once

#include "base/util.h"
#include "shared/capture_format.h"

struct timing {
    enum capture_timing_of of;
    char *symbol;
    char *name; /* demangled and printable */
    uint64_t calls, total_ns, least_ns, most_ns;
};

struct timing_table {
    VECTOR(struct timing) rows; /* after timings_finish: one per kind and name, longest first */
    uint64_t total_ns;
};

/* All zeros is the empty one. */
struct timings {
    bool wanted; /* some process ran with the option on */
    struct timing_table gpu, host;
    uint64_t dropped;
    strings problems; /* printable; each completes "times are missing, because ..." */
};

/* Adds one capture's records, whose names must end within them. `status` may be NULL. `exited` is
 * whether its state is CAPTURE_EXITED. Nothing of the capture is kept. */
void timings_add(struct timings *timings, const struct capture_timing *const *records, size_t count,
                 const struct capture_timing_status *status, bool exited);

/* Call it once, after the last capture. */
void timings_finish(struct timings *timings);
void timings_free(struct timings *timings);
