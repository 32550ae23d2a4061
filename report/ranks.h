/* Finds the rank that differs most from the others of a job. */
#pragma once

#include "model.h"

/* Sets the model's outlier, once its processes have their totals. */
void ranks_find_outlier(struct model *model);
