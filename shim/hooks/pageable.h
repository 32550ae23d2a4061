/* Picks the copies that the library stages. */
#pragma once

#include "hooks/transfer.h"

/* True if it has made the copy. Otherwise the driver has to. */
bool pageable_stage(const struct call *call, const struct transfer *transfer);
