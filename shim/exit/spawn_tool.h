/* Runs the gpushim command, out of the program's sight. */
#pragma once

#include <stdbool.h>

enum {
    TOOL_MISSING = -1,
    TOOL_FAILED = -2,
};

/* Returns the exit status of `gpushim COMMAND`, or one of the above. A negative `destination`
 * discards the text. Without `waits` it returns 0 as soon as the command has started. */
int spawn_tool(const char *command, int capture_fd, int destination, bool waits);
