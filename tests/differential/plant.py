#!/usr/bin/env python3
"""usage: plant.py BUG SOURCE    Prints it, with the bug if it is the one for that."""

import sys
from pathlib import Path

BUGS = {
    "no-wait": (": DRIVER(cuCtxSynchronize)();", ": 0;"),
    "no-barrier": ("DRIVER(cuCtxWaitEvent)(context->handle, fence->event)", "0"),
    "no-clearing": ("clear_batch(stream, kernel, batch)", "0"),
}

right, wrong = BUGS[sys.argv[1]]
source = Path(sys.argv[2]).read_text()
if source.count(right) > 1:
    sys.exit(f"plant.py: {sys.argv[2]} has the text {right!r} more than once")
print(source.replace(right, wrong))
