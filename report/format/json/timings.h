/* The JSON report's "timings". */
#pragma once

#include "base/emit.h"
#include "model/timings.h"

/* Null unless GPUSHIM_KERNEL_TIME was on. */
json_t *timings_json(const struct timings *timings);
