/* Names and lines kept at the end of a capture, so that it can be read on another machine, or
 * after a rebuild. docs/formats.md gives the layout. They are a convenience, so failures are
 * silent.
 */
#pragma once

#include "capture/reader.h"
#include "symbols/module.h"

/* For a process that has ended or is exiting. Does nothing if the file has saved names already. */
void saved_write(const char *path, const struct capture *capture, struct module **modules);

/* Uses the saved names for the modules whose binaries cannot be read. Call it before model_add. */
void saved_restore(const char *path, const struct capture *capture, struct module **modules);
