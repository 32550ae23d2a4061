/* Adds a capture to the model. */
#pragma once

#include "model/model.h"

/* The capture may be freed afterwards. */
void model_add(struct model *model, const struct capture *capture);

/* For the capture of a process that recorded nothing, what to tell the user, for the caller to
 * free. It is all that model_add takes from one. NULL for any other capture. */
char *model_explain_stray(const struct capture *capture);
