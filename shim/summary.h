#pragma once

#include <stdbool.h>

/* The report for when the tool cannot give one: totals, and leaks as module+offset. `excuse`
 * completes "the gpushim command ...". Returns whether any block was left. */
bool summary_write(int fd, const char *excuse);
