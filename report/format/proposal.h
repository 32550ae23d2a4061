/* Writes suppression rules for the present leaks. */
#pragma once

#include "wording/typeset.h"

#include <stdio.h>

/* As narrow as the format allows. Leaves out the leaks that `present` hides already. */
void proposal_write(FILE *out, const struct model *model, const struct view *view,
                    const struct suppressions *present);
