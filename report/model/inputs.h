/* The captures and directories that a command line names. */
#pragma once

#include "model/model.h"

/* Adds each capture once. `arguments` ends with NULL. Stops with a message at one that is damaged,
 * or is one of `outputs`. Saved names stand in for binaries that are gone.
 */
bool inputs_load(struct model *model, char **arguments, const char *const *outputs,
                 size_t output_count);
