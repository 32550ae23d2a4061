/* The text report's leaks, bad frees, and memory that is not counted as leaked. */
#pragma once

#include "wording/typeset.h"

void section_leaks(struct typesetter *ts);
void section_unproven(struct typesetter *ts);
void section_bad_frees(struct typesetter *ts);
void section_exemptions(struct typesetter *ts);
