/* Names a place in a Python code object. */
#pragma once

#include "stack/lang/python_layout.h"

/* The reference of the named frame for the instruction `offset` bytes into a code object, or 0
 * without room. The object has to stay alive meanwhile. Needs the global lock. */
uint32_t python_code_frame(const struct python_layout *layout, const void *object, uint32_t offset);
