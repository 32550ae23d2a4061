/* A library loaded with RTLD_DEEPBIND prefers its own dependencies to a preload, so its calls of
 * the driver and of dlsym would go round the hooks. They are redirected once it has been relocated.
 */
#pragma once

#include <stdbool.h>

/* Before each dlopen of the program's. */
void deep_bind_expect(bool deep);

/* After it has returned. If a module escaped, the pool stops: it could open a capture unseen. */
void deep_bind_check(void);

/* Whether a module that is loaded now has a way of its own to the driver. */
bool deep_bind_bypassed(void);
