/* The captures and directories that a command line names. */
#pragma once

#include "model/model.h"

/* Adds each capture once. `arguments` ends with NULL. Complains and stops at one that is unsound,
 * or that is among the files about to be written. With `recall`, saved names stand in for binaries
 * that are gone. */
bool inputs_load(struct model *model, char **arguments, bool recall, const char *const *outputs,
                 size_t output_count);
