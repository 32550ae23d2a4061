/* What keeps the common calls straight code: see call.c. */
#pragma once

#define SLOW __attribute__((noinline, cold))
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

/* The library is preloaded, so its thread-local variables can be the fast kind. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
