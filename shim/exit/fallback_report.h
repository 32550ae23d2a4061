#pragma once

#include <stdbool.h>

/* The report for when the tool cannot give one: totals, and leaks as module+offset. `reason`
 * completes "the gpushim command ...". Returns whether any block was left. */
bool fallback_report(int fd, const char *reason);
