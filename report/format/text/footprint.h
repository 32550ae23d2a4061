/* The process's whole device memory, and the calls at which the driver took part of it. */
#pragma once

#include "wording/typeset.h"

void section_footprint(struct typesetter *ts); /* a field of the summary */
void section_takers(struct typesetter *ts);
