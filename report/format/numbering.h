/* Numbers things in the order in which they are first met, for the formats' tables. */
#pragma once

#include "base/emit.h"

/* `table` starts as an empty JSON object. Sets `number`, from 0, and returns whether it is new. */
bool numbering_add(json_t *table, const char *key, uint64_t *number);
