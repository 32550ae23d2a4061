/* The text report's account of the peak: when it came, and who held it. */
#pragma once

#include "wording/typeset.h"

void section_timeline(struct typesetter *ts);
void section_peak(struct typesetter *ts);
void section_groups(struct typesetter *ts);
