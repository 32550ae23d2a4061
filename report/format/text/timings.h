/* The text report's tables of GPUSHIM_KERNEL_TIME. */
#pragma once

#include "wording/typeset.h"

void section_timings(struct typesetter *ts);
