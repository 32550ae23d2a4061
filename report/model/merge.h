/* Adds a capture to the model. */
#pragma once

#include "model/model.h"

/* The capture may be freed afterwards. */
void model_add(struct model *model, const struct capture *capture);
