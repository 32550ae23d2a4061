/* The text report's account of why memory ran out. */
#pragma once

#include "wording/typeset.h"

void section_first_failure(struct typesetter *ts);
void section_out_of_memory(struct typesetter *ts);
