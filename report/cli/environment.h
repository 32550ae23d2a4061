/* The GPUSHIM_ variables, which flags have overridden by now. */
#pragma once

#include "shared/options.h"

/* Complains of each bad variable, and returns whether there was none. */
bool environment_read(struct options *options);

/* The same before starting a program. Also checks the suppression file, makes paths absolute since
 * the program may change directory, and sets LD_PRELOAD. Complains if it cannot. */
bool environment_prepare(struct options *options);
