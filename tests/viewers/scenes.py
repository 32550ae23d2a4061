"""Captures for the viewers' tests. Named frames give them any text without a compiler."""

import struct

from captures import GIB, KIB, MIB, MS, SECOND, US, Capture

START = 1_700_000_000 * SECOND
SOURCE = "".join(f"line_{number}()\n" for number in range(1, 61))
LIBRARY = "/usr/lib/python3/dist-packages/arrays/core.py"

# Each would run a script, fetch something or end an element, if it were taken for markup.
MARKUP = [
    "</script><script>window.broken = 1</script>",
    "<img src=x onerror='window.broken = 1'>",
    "<!--<script>",
    "\"'><svg onload=window.broken=1>&amp;",
    "@DATA@ ${window.broken = 1}; 7",
    "__proto__",
]


def stack(capture, *calls, file="train.py"):
    """`calls` are (function, line), outermost first. A library makes the allocation."""
    own = [capture.named_frame(function, file, line, 1) for function, line in reversed(calls)]
    return [capture.named_frame("arrays_empty", LIBRARY, 7, 1), *own]


def training(leaks=True, **header):
    """Four sites, of which a different one leads by peak, by bytes, by count and by leaks.

    The peak is 100 MiB, at 30 ms."""
    totals = {"peak_live_bytes": 100 * MIB, "peak_held_bytes": 120 * MIB, "held_bytes": 120 * MIB}
    times = {"start_ns": START, "end_ns": START + 50 * MS, "allocating_ns": MS, "freeing_ns": MS}
    leaked = 3 if leaks else 0
    capture = Capture(["./train"], **totals | times | {"live_bytes": leaked * MIB} | header)
    step = ("main", 50), ("step", 40)
    capture.site(stack(capture, ("main", 48), ("load", 10)), 1, 64 * MIB, at_peak=1)
    forward = stack(capture, *step, ("forward", 20))
    capture.site(forward, 50, 16 * MIB, peak=2, at_peak=2, range="epoch", lifetime=MS)
    capture.site(stack(capture, *step, ("norm", 25)), 1000, KIB, at_peak=0, lifetime=20 * US)
    log = stack(capture, ("main", 52), ("log", 30))
    capture.site(log, 4, MIB, live=leaked, peak=4, at_peak=4, kind="pinned")
    capture.timeline(
        [(live * MIB, held * MIB) for live, held in [(64, 64), (80, 90), (80, 90), (100, 120)]]
        + [(leaked * MIB, 120 * MIB)],
        slot_ns=10 * MS,
    )
    capture.kernel("_Z4gemmPf", 50)
    capture.kernel("relu", 900)
    return capture


def troubled(names=("keep", "ask", "release", "kernel", "range", "--flag"), file="train.py"):
    """Has every optional part: a failed allocation, a bad free, a range and kernel times."""
    keep, ask, release, kernel, label, flag = names
    totals = {"peak_live_bytes": 76 * GIB, "live_bytes": 76 * GIB, "held_bytes": 76 * GIB}
    totals["peak_held_bytes"] = 76 * GIB
    words = {"host": flag.encode(), "pool_reason": flag.encode()}
    capture = Capture(["./app", flag], start_ns=START, end_ns=START + 3 * MS, **totals, **words)
    frames = stack(capture, (ask, 9), (keep, 3), file=file)
    site = capture.site(frames, 19, 4 * GIB, live=19, peak=19, range=label)
    capture.timeline([(4 * GIB, 4 * GIB), (40 * GIB, 40 * GIB), (76 * GIB, 76 * GIB)])
    division = {"total": 80 * GIB, "free": 3 * GIB, "live": 76 * GIB, "at_ns": 2 * MS}
    holders = [(site, 19, 76 * GIB, 2 * MS, 5 * US)]
    capture.out_of_memory(
        stack(capture, (ask, 9), file=file), 4 * GIB, holders, count=3, **division
    )
    capture.bad_free(stack(capture, (release, 12), file=file), site)
    capture.kernel(kernel, 4)
    capture.timing(kernel, calls=4, total=8 * MS, least=MS, most=3 * MS)
    capture.timing("cuLaunchKernel", of=2, calls=4, total=40 * US, least=US, most=20 * US)
    capture.timing_status(dropped=2)
    return capture


def with_objects():
    """Leaks streams, and events of no known size. The graphs grow, and one launch takes 4 GiB."""
    capture = Capture(peak_live_bytes=MIB)
    capture.site(stack(capture, ("work", 2)), 1, MIB, at_peak=1)
    capture.site(stack(capture, ("serve", 3)), 4000, 550 * KIB, live=4000, peak=4000, kind="stream")
    capture.site(stack(capture, ("tick", 4)), 12, 0, live=12, peak=12, kind="event")
    capture.site(stack(capture, ("cache", 5)), 200, 0, peak=200, grows=True, kind="graph")
    capture.site(stack(capture, ("recurse", 6)), 1, 4 * GIB, kind="driver", cause="launch")
    capture.timeline([(MIB, MIB)] * 500)
    capture.footprint((7 * GIB, MIB), source=2)
    return capture


def hunted():
    """A guard found a write after free, and had no room for two blocks."""
    hunt, finding, guard, write_after_free, no_room = 13, 14, 1, 1, 5
    capture = Capture()
    site = capture.site(stack(capture, ("make", 3)), 3)
    freed = capture.stack(stack(capture, ("drop", 8)))
    capture.record(hunt, struct.pack("<IIQQ", guard, 0, 1, 0))
    layout = struct.Struct("<4I5Q40x")
    capture.record(finding, layout.pack(write_after_free, site, 0, freed, 1, KIB, 16, 0, 0))
    capture.record(finding, layout.pack(no_room, site, 0, 0, 2, KIB, 0, 0, 0))
    return capture


def crowd(sites):
    """Equal sites under one caller."""
    capture = Capture(peak_live_bytes=sites * KIB)
    main = capture.named_frame("main", "crowd.py", 1, 1)
    for i in range(sites):
        capture.site([capture.named_frame(f"site_{i}_", "crowd.py", i + 2, 1), main], at_peak=1)
    return capture
