/* --no-framework-pools */
#pragma once

#include <stdbool.h>

/* Sets the environment so that PyTorch, CuPy, JAX and TensorFlow ask CUDA for each array, and
 * Numba frees each at once. Writes a file for Python below `directory`, which must last while they
 * run. Complains if it cannot. */
bool framework_pools_turn_off(const char *directory);
