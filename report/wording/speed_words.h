/* What staging did, and what would make a run faster. */
#pragma once

#include "wording/typeset.h"

/* Its name in JSON. */
const char *words_cost_name(enum capture_cost cost);

/* Why that cost arose and what would help, or NULL unless it took much of the run. */
const char *words_advice(struct typesetter *ts, enum capture_cost cost);

/* NULL if no copy was staged. */
const char *words_staged(struct typesetter *ts);
