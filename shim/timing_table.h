/* The capture's times, by kind and name. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>

/* Needs the books. False if the capture has no room. */
bool timing_table_open(void);

/* The rest take the books themselves, and do nothing before timing_table_open. */
void timing_table_add(enum capture_timing_of of, const char *name, uint64_t ns);
void timing_table_drop(uint64_t count);
void timing_table_drop_at_least(uint64_t count);

/* Takes no lock. `problem` says why times are missing from here on; empty if they are not. */
void timing_table_explain(const char *problem);
