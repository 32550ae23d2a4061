/* How much a process had live and held as its run went on. */
#pragma once

#include "capture/reader.h"

/* Point i is the most in the `step_ns` that begin i steps after the first CUDA call. */
struct timeline {
    uint64_t step_ns;
    size_t count; /* at most CAPTURE_SLOTS; 0 if the capture has no timeline */
    struct capture_slot *points;
};

/* From the first CUDA call to the exit. Without an exit, as far as the capture's slots go. */
uint64_t timeline_duration(const struct capture *capture);

/* The points cover timeline_duration. The caller frees `points`. */
void timeline_read(struct timeline *timeline, const struct capture *capture);

/* The first point with the most live bytes. */
size_t timeline_peak(const struct timeline *timeline);
