/* What a Python program needs to show us its arrays. */
#pragma once

#include <stdbool.h>

/* Sets the environment so that CuPy reports the arrays in its pools. With `turn_off`, PyTorch,
 * CuPy, JAX and TensorFlow ask CUDA for each array, and Numba frees each at once. Writes a file for
 * Python below `directory`, which must last while they run. Complains if it cannot turn them off.
 */
bool framework_pools_prepare(const char *directory, bool turn_off);
