#pragma once

#include <stdbool.h>

/* Sets the environment so that the frameworks in children allocate each array by itself. Writes a
 * file for Python below `directory`, which must last while they run. Complains if it cannot. */
bool frameworks_stop_pools(const char *directory);
