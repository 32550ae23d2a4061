/* Compares two runs' digests. Processes are paired first, then each one's buffers by
 * their origin and ordinal. What differs for a harmless reason is counted, but is no bug. */
#pragma once

#include "model/model.h"

/* Adds to `model`'s bugs the first buffer of each process that differs in `other`. Both models must
 * be finished. */
void hunt_compare(struct model *model, const struct model *other, const struct suppressions *rules);
