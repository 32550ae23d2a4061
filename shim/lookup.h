#pragma once

#include "driver.h"

/* The library's own definitions, whoever else exports those names. */
void *lookup_stub(enum row row);
int lookup_dlclose(void *handle);

/* The definition of `name` that a call from `caller` would have reached if the library did not
 * export it, or NULL. Some libraries define driver functions that load the driver on first use. */
void *lookup_stand_in(const char *name, uintptr_t caller);
