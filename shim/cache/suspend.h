/* While the cache is suspended, the driver serves every allocation and free. */
#pragma once

#include <stdbool.h>

bool suspend_is_on(void);

/* These nest, and need no lock. */
void suspend_begin(void);
void suspend_end(void);

/* For the rest of the process. `reason` completes "the pool is off because ...". Both take the
 * global lock. */
void suspend_for_good(const char *reason, ...) __attribute__((format(printf, 1, 2)));
void suspend_by_option(void);

bool suspend_is_for_good(void);

/* Whether suspend_for_good was called. The program may then open stream captures unseen. */
bool suspend_is_for_safety(void);
