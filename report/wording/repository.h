/* Paths as a code host wants them: relative to the top of the repository. */
#pragma once

#include "symbols/stack.h"

/* `given`, or else the nearest directory with a .git from the current one up, or else the current
 * one. Printable, with a final slash, and the caller's to free. NULL with errno on failure. */
char *repository_root(const char *given);

/* NULL for a path outside it. Free the result. */
char *repository_path(const char *root, const char *path);

/* The frame to show a finding at: the innermost of the program's that has its source in the
 * repository, or else the headline. NULL for no stack or an empty one. */
const struct frame *repository_frame(const char *root, const struct stack *stack);
