/* A library loaded with RTLD_DEEPBIND prefers its own dependencies to a preload, so its calls of
 * the driver and of dlsym would go round the hooks. They are redirected once it has been relocated.
 */
#pragma once

#include <stdbool.h>

/* Gives our hook of that name, or NULL. */
typedef void *deep_bind_hooks(const char *name);

/* Before such a dlopen. */
void deep_bind_expect(deep_bind_hooks *hooks);

/* At this thread's next dlsym or dlopen. If a module could not be redirected, the pool stops, since
 * it could open a stream capture unseen. */
void deep_bind_check(void);

/* Whether a module that is loaded now has a way of its own to the driver. */
bool deep_bind_bypassed(void);
