/* What keeps the common calls straight code: see call.c. */
#pragma once

#define SLOW __attribute__((noinline, cold))
#define SELDOM(condition) __builtin_expect(!!(condition), 0)
