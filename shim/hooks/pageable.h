/* Picks the copies that the library stages. */
#pragma once

#include "cache/context.h"
#include "hooks/transfer.h"

/* True if it has made the copy. Otherwise the driver has to. `context` is its stream's. */
bool pageable_stage(const struct call *call, const struct transfer *transfer,
                    struct context *context);
