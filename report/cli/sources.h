/* What `report` and `diff` read: captures, directories of them, and running processes. */
#pragma once

#include "model/model.h"

/* As inputs_load, but a number that names no file is a process id, and so is /proc/PID. */
bool sources_load(struct model *model, char **operands, const char *const *outputs,
                  size_t output_count);
