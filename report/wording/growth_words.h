/* A finding of growth, in words that every format shares. */
#pragma once

#include "wording/typeset.h"

/* "step at app.c:12 from main at app.c:30 grew by 120 MiB" */
const char *words_growth(struct typesetter *ts, const struct growth *growth);

/* The same, with its rate, and for a pool how to look closer. */
const char *words_growth_in_full(struct typesetter *ts, const struct growth *growth);
