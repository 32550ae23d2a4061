/* The text report's tables of top sites and kernels. */
#pragma once

#include "wording/typeset.h"

void section_sites(struct typesetter *ts);
void section_churn(struct typesetter *ts);
void section_kernels(struct typesetter *ts);
