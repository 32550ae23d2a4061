/* Tells the program's own frames from those of the code that it calls. */
#pragma once

#include "shared/capture_format.h"
#include "symbols/frame.h"

/* Sets the role and the vendor, from the frame's names, file and module. */
void role_assign(struct frame *frame);

enum role role_of_source(enum capture_language language, const char *path);

bool role_is_system(const char *module_name);
