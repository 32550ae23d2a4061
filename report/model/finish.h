/* The last step in building a model. */
#pragma once

#include "model/model.h"

/* Applies the rules, which must outlive the model, then totals and sorts. */
void model_finish(struct model *model, const struct suppressions *rules);
