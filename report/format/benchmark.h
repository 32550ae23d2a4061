/* The result of `gpushim compare`, as text. */
#pragma once

#include "policy/benchmark.h"
#include "wording/typeset.h"

extern const char *const mode_names[MODES];

/* It has at least one round. Returns whether every run succeeded, and no output differs. */
bool benchmark_print(struct typesetter *ts, const struct benchmark *benchmark);
