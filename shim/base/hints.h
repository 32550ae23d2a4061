/* Hints for the compiler. A module's state is private to its file, and link-time optimisation then
 * joins a common call's many small functions into one run of code: see entry/dispatch.c. */
#pragma once

#define SLOW __attribute__((noinline, cold))
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

/* The library is preloaded, so its thread-local variables can be the fast kind. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* For code that reads other functions' stack frames, or runs before a sanitizer's start-up. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

#define LENGTH(array) (sizeof(array) / sizeof *(array))
