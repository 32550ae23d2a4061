/* Names and lines kept at the end of a capture, so that it can be compared after its binaries have
 * been rebuilt. docs/formats.md gives the layout. They are a convenience, so failures are silent.
 */
#pragma once

#include "capture/reader.h"
#include "symbols/module.h"

/* For a process that has ended or is exiting. Leaves a file that has them already alone. */
void saved_write(const char *path, const struct capture *capture, struct module **modules);

bool saved_exist(const char *path);

/* Gives them to those of the capture's modules that cannot be read, before it is merged. */
void saved_restore(const char *path, const struct capture *capture, struct module **modules);
