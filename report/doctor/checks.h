/* The doctor's checks, one file each. */
#pragma once

#include "doctor/chart.h"

/* The driver, the devices and the library, from trial runs of at most `seconds` each. It changes
 * the environment. */
void check_machine(struct chart *chart, unsigned seconds);

/* The GPUSHIM_ variables, and what else is injected into programs. */
void check_environment(struct chart *chart);

/* The file that `name` would run. It is read, never run. */
void check_program(struct chart *chart, const char *name);
