/* Takes a hooked call from its stub to its handler. */
#pragma once

#include "base/frame.h"

/* Called from the assembly. */
__attribute__((used)) int dispatch_call(unsigned row, struct frame *frame);
