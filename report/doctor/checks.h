/* The doctor's checks, one file each. */
#pragma once

#include "doctor/checklist.h"

/* The driver, the devices and the library, from trial runs of at most `seconds` each. It changes
 * the environment. */
void check_machine(struct checklist *checklist, unsigned seconds);

/* The GPUSHIM_ variables, and other libraries that are preloaded or injected into programs. */
void check_environment(struct checklist *checklist);

/* The file that `name` would run. It is read, never run. */
void check_program(struct checklist *checklist, const char *name);
