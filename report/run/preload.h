#pragma once

#include <stdbool.h>

/* Finds the library and sets the environment so that children load it. Complains if it cannot. */
bool preload_library(void);
