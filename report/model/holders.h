/* Who held what when memory ran out. */
#pragma once

#include "model/model.h"

/* Turns one holder for each record into the list that a reader wants. Needs the built-in rules to
 * have been applied. */
void holders_finish(const struct model *model, struct out_of_memory *oom);
