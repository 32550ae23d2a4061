/* Adds a capture's tests to the model. */
#pragma once

#include "model/merge_stack.h"

/* After the capture's sites. */
void tests_add(const struct merge *merge);

/* After the rules, since what they hide is no test's leak. Fills in each site's `kept`. */
void tests_finish(struct model *model);

/* Orders of struct kept, for SORT. */
int kept_by_test(const void *left, const void *right);
int kept_largest_first(const void *left, const void *right);
