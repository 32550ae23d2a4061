/* Takes a hooked call from its stub to its handler. */
#pragma once

#include "base/frame.h"

/* `used`, because the assembly calls it too. */
__attribute__((used)) int dispatch_call(unsigned row, struct frame *frame);
