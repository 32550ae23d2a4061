/* All the device memory that the process has, and the calls at which the driver took more. The
 * global lock is not held on entry. */
#pragma once

#include "base/frame.h"
#include "cache/context.h"
#include "shared/capture_format.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether anyone will read the figures. */
bool footprint_is_wanted(void);

/* Around any call that allocates or frees memory, so that no other is blamed for it. */
void footprint_change_begin(bool frees);
void footprint_change_end(void);

/* The driver may take memory during this call, which is not measured. */
void footprint_note_unmeasured(void);

/* Charges a context to this call's stack, if it has not been measured yet. It may be NULL. */
void footprint_meet(const struct frame *frame, struct context *context);

struct measurement {
    uint64_t began; /* 0 if nothing is being measured */
    unsigned changes;
};

/* Around a call at which the driver may take memory by itself. Returns how much it took, or 0 if
 * that cannot be told. `made` is the context that the call has made, or NULL. */
struct measurement footprint_begin(const struct frame *frame);
size_t footprint_end(struct measurement measurement, struct context *made);

/* Adds those bytes to a site of kind CAPTURE_DRIVER. */
void footprint_charge(const struct frame *frame, enum capture_cause cause, size_t bytes);

/* Takes a reading, before a context or the process may end. */
void footprint_read_now(void);
