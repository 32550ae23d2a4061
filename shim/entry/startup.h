/* What happens in every process that has the library, whether or not it uses CUDA. */
#pragma once

/* Reads the settings, and arranges for fork and exit. It runs once, as a constructor, or earlier if
 * another library's constructor comes to us first. */
void startup_load(void);
