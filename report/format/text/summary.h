/* The head of the text report: who ran, and the totals. */
#pragma once

#include "wording/typeset.h"

void section_title(struct typesetter *ts);
void section_time(struct typesetter *ts);
void section_summary(struct typesetter *ts);
