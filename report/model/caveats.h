/* Puts into words what a reader must know before trusting the numbers. */
#pragma once

#include "model/model.h"

/* Adds to the model's incomplete_reasons and notes. */
void caveats_collect(struct model *model);
