/* Runs the gpushim command, out of the program's sight. */
#pragma once

enum {
    TOOL_MISSING = -1,
    TOOL_FAILED = -2,
};

/* Returns the exit status of `gpushim COMMAND`, or one of the above. A negative `destination`
 * discards the text. */
int spawn_tool(const char *command, int capture_fd, int destination);
