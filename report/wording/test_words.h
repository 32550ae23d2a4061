/* Sentences on the tests that made a leak. */
#pragma once

#include "wording/typeset.h"

typedef VECTOR(const char *) test_phrases;

/* "in test a.py::test_x, held by a.CACHE[0]", for the `most` tests with the largest parts of these
 * sites, and then one phrase for the rest. The caller frees `items`. */
test_phrases words_on_tests(struct typesetter *ts, struct site *const *sites, size_t count,
                            size_t most);

/* " (4 tests)". NULL if none leaked beyond the baseline, or without --per-test. */
const char *words_on_leaky_tests(struct typesetter *ts);
