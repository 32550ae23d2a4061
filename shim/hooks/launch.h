/* What the checks need of launch.c. */
#pragma once

#include "shared/capture_format.h"

/* The kernel that this thread has launched since it last asked, or NULL. */
const struct capture_kernel *launch_take_last(void);
