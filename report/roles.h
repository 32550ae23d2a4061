/* Tells the program's own frames from those of the code that it calls. */
#pragma once

#include "frame.h"

/* Sets the role and the vendor, from the frame's names, file and module. */
void role_assign(struct frame *frame);

bool role_is_system(const char *module_name);
