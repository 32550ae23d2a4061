/* The text report's findings of growth. */
#pragma once

#include "wording/typeset.h"

void section_growth(struct typesetter *ts);
void section_largest_growth(struct typesetter *ts); /* without its stack, for `top` */
