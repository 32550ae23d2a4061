/* GPUSHIM_FILL=poison and GPUSHIM_CHECK. While one is on, every call comes through here on its way
 * to its handler, so the rest of the library pays nothing for them. */
#pragma once

#include "hooks/call.h"

/* At load, once the settings are read. */
void check_load(void);

bool check_is_on(void);

/* In place of call_handle. */
CUresult check_call(const struct call *call);
