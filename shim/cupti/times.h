/* The capture's times, by kind and name. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>

/* Needs the global lock. False if the capture has no room. */
bool times_open(void);

/* The rest take the global lock themselves, and do nothing before times_open. */
void times_add(enum capture_timing_of of, const char *name, uint64_t ns);
void times_drop(uint64_t count);
void times_drop_at_least(uint64_t count);

/* Takes no lock. `problem` says why times are missing from here on; empty if they are not. */
void times_explain(const char *problem);
