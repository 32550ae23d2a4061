/* Compares the ranks of a job. */
#pragma once

#include "model/model.h"

extern const char *const measure_names[RANK_MEASURES];

/* Sets the model's outlier, once its processes have their totals. */
void ranks_find_outlier(struct model *model);

/* A note on the ranks that left no capture though a higher one did, or NULL. Free it. */
char *ranks_missing(const struct model *model);
