/* Error messages for the user. */
#pragma once

#include "base/util.h"

/* Prints one line on stderr. Returns STATUS_REFUSED, for callers that give up. */
int complain(const char *format, ...) PRINTF(1);
