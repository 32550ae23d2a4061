/* Short names for the instances of a template, and for overloads. PyTorch has hundreds of kernels
 * called vectorized_elementwise_kernel, whose full names run to thousands of characters. */
#pragma once

#include "base/util.h"

/* For each of the first `shown` demangled names: its short name, then in brackets the words in
 * which it differs from others with that short name, as in "scale [float]". */
strings instances_name(const char *const *names, size_t count, size_t shown);
