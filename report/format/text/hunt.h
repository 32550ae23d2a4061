/* A bug hunt's parts of the text report. */
#pragma once

#include "wording/typeset.h"

void section_bugs(struct typesetter *ts);
void section_unchecked(struct typesetter *ts);
void section_hunt_remarks(struct typesetter *ts);
