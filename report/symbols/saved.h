/* Names and lines kept at the end of a capture, so that it can be compared after its binaries have
 * been rebuilt. docs/formats.md gives the layout. They are a convenience, so failures are silent.
 */
#pragma once

#include "capture/reader.h"
#include "symbols/module.h"

/* For a process that has ended or is exiting. Does nothing if the file has saved names already. */
void saved_write(const char *path, const struct capture *capture, struct module **modules);

bool saved_exist(const char *path);

/* Uses the saved names for the modules whose binaries cannot be read. Call it before model_add. */
void saved_restore(const char *path, const struct capture *capture, struct module **modules);
