/* What keeps the common calls straight code: see call.c. */
#pragma once

#define SLOW __attribute__((noinline, cold))
/* Keeps the variables that every launch reads side by side. */
#define READ_BY_LAUNCH __attribute__((section(".data.launch")))
#define SELDOM(condition) __builtin_expect(!!(condition), 0)
