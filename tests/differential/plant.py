#!/usr/bin/env python3
"""usage: plant.py BUG ORDER_C    Prints order.c with a bug that the random programs must find."""

import sys
from pathlib import Path

BUGS = {
    "no-barrier": ("result = DRIVER(cuCtxWaitEvent)(context->handle, context->fence.event);", "{}"),
    "no-owed-wait": ("context->fence.owed++;", "{}"),
    "no-clearing": ("block->address, block->dirty)", "block->address, 1)"),
    "always-private": ("must_wait || exposed ||", "must_wait ||"),
}

right, wrong = BUGS[sys.argv[1]]
source = Path(sys.argv[2]).read_text()
if source.count(right) != 1:
    sys.exit(f"plant.py: {sys.argv[2]} no longer has the text {right!r} once")
print(source.replace(right, wrong))
