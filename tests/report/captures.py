"""Writes captures as shim/shared/capture_format.h lays them out, and runs the tool on them."""

import json
import math
import os
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOL = os.path.abspath(os.environ["TOOL"])
KINDS = ["device", "pinned", "managed", "async", "vmm", "array"]
OBJECTS = ["stream", "event", "graph", "module", "texture", "context", "mempool", "registered"]
OBJECTS += ["ipc", "external", "reservation"]
CAUSES = ["other", "context", "code", "launch", "limit", "graph"]
COMMAND, MODULE, STACK, SITE, KERNEL, BAD_FREE = range(1, 7)
TIMELINE, OUT_OF_MEMORY, NAMED_FRAME, RANGE, TIMING, TIMING_STATUS = range(7, 13)
HUNT, FINDING, DIGEST, FOOTPRINT = range(13, 17)
BLOCK, REFUSED_CALL, UNKNOWN_CALL, PROGRESS, FLOORS = range(17, 22)
SPEED = 25
NAMED_MODULE, SLOTS, MARKS = 0xFFFF, 512, 24
HEADER = struct.Struct("<8sIIQIiIIIiQQIIII72s128s128s11Q16xQ")
SITE_BODY = struct.Struct("<IHh13QII")
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
US, MS, SECOND = 10**3, 10**6, 10**9


def build_id(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True, check=False)
    found = re.search(r"Build ID: (\w+)", notes.stdout)
    return bytes.fromhex(found[1]) if found else b""


class Capture:
    """Keyword arguments set the header's fields."""

    def __init__(self, command=("./app",), **header):
        self.header = {
            "magic": b"GPUSHIM",
            "version": 2,
            "header_size": HEADER.size,
            "used": None,
            "state": 1,
            "exit_status": 0,
            "gaps": 0,
            "notes": 0,
            "pid": 100,
            "rank": -1,
            "start_ns": 0,
            "end_ns": 0,
            "driver_version": 13000,
            "fault_code": 0,
            "init_code": 0,
            "wait": 0,
            "host": b"node1",
            "wait_reason": b"",
            "pool_reason": b"",
            "live_bytes": 0,
            "peak_live_bytes": 0,
            "held_bytes": 0,
            "peak_held_bytes": 0,
            "cache_hits": 0,
            "barrier_frees": 0,
            "waited_frees": 0,
            "cache_flushes": 0,
            "allocating_ns": 0,
            "freeing_ns": 0,
            "waiting_ns": 0,
            "unsplit_frees": 0,
        } | header
        self.records = bytearray()
        self.modules = {}
        arguments = b"".join(os.fsencode(word) + b"\0" for word in command)
        self.record(COMMAND, struct.pack("<I", len(arguments)) + arguments)

    def record(self, kind, body):
        offset = HEADER.size + len(self.records)
        body += bytes(-len(body) % 8)
        self.records += struct.pack("<II", kind, 8 + len(body)) + body
        return offset

    def module(self, path):
        if path == NAMED_MODULE:
            return path
        if path and path not in self.modules:
            identifier = build_id(path) if os.path.isfile(path) else b""
            body = struct.pack("<B63s", len(identifier), identifier) + os.fsencode(path) + b"\0"
            self.record(MODULE, body)
            self.modules[path] = len(self.modules) + 1
        return self.modules.get(path, 0)

    def stack(self, frames, truncated=False):
        """`frames` are (path, offset), innermost first; no path means generated code."""
        if not frames:
            return 0
        words = [self.module(path) << 48 | offset for path, offset in frames]
        return self.record(STACK, struct.pack(f"<II{len(words)}Q", len(words), truncated, *words))

    def site(self, frames=(), count=1, size=KIB, live=0, reclaimed=0, peak=1, **more):
        """All counts are of blocks of `size` bytes, `at_peak` too. `lifetime` is in ns."""
        stack = self.stack(frames, more.get("truncated", False))
        kind = [*KINDS, *OBJECTS, "driver"].index(more.get("kind", "device"))
        device, cause = more.get("device", 0), CAUSES.index(more.get("cause", "other"))
        counters = count, count * size, live, live * size, peak * size, reclaimed, reclaimed * size
        saved_for = self.header["peak_live_bytes"] if "at_peak" in more else 0
        peaks = peak, more.get("at_peak", 0) * size, saved_for, more.get("rises", 0)
        lifetime = more.get("lifetime")
        lifetimes = (count, round(16 * math.log2(lifetime)) * count) if lifetime else (0, 0)
        label = self.record(RANGE, os.fsencode(more["range"]) + b"\0") if "range" in more else 0
        body = SITE_BODY.pack(stack, kind, device, *counters, *peaks, *lifetimes, label, cause)
        site = self.record(SITE, body)
        if more.get("grows"):
            self.rise_to_the_end(site, count, size)
        return site

    def rise_to_the_end(self, site, count, size):
        """Once a capture: the site kept each of its blocks, one a step."""
        self.record(PROGRESS, struct.pack("<QQ", count, 0))
        steps = [4 + i * (count - 5) // (MARKS - 1) for i in range(MARKS)]
        marks = b"".join(struct.pack("<5Q", i, i * size, i, i, i * MS) for i in steps)
        self.record(FLOORS, struct.pack("<II4Q", site, MARKS, count, 1, 0, 0) + marks)

    def named_frame(self, function, file, line=0, first_line=0, language=0):
        """Returns a frame for `stack`."""
        text = os.fsencode(function) + b"\0" + os.fsencode(file) + b"\0"
        body = struct.pack("<III", language, line, first_line) + text
        return NAMED_MODULE, self.record(NAMED_FRAME, body)

    def timeline(self, slots, slot_ns=MS):
        """`slots` are (live, held)."""
        body = b"".join(struct.pack("<QQ", *slot) for slot in slots).ljust(16 * SLOTS, b"\0")
        self.record(TIMELINE, struct.pack("<QQ", slot_ns, len(slots)) + body)

    def out_of_memory(self, frames=(), requested=GIB, holders=(), count=1, **more):
        """`holders` are (site, blocks, bytes, oldest age, youngest age)."""
        kind, device = KINDS.index(more.get("kind", "device")), more.get("device", 0)
        rest = [more.get(key, 0) for key in ("at_ns", "total", "free", "live", "padding", "cached")]
        fields = self.stack(frames), kind, device, count, requested, *rest, len(holders)
        rows = b"".join(struct.pack("<I4x4Q", *holder) for holder in holders)
        self.record(OUT_OF_MEMORY, struct.pack("<IHh9Q", *fields) + rows)

    def footprint(self, peak=(0, 0), last=(0, 0), device=0, source=1):
        """Each reading is (bytes, held). `source` is 0 for none, 1 for NVML, 2 for an estimate."""
        self.record(FOOTPRINT, struct.pack("<iI4Q", device, source, *peak, *last))

    def speed(self, uploads=(0, 0, 0), **costs):
        """`uploads` is (calls, ns, bytes), and each cost is (calls, ns)."""
        times = [n for cause in (*KINDS, "refills", "clearing") for n in costs.get(cause, (0, 0))]
        self.record(SPEED, struct.pack("<3Q24x16Q", *uploads, *times))
        return self

    def timing(self, name, of=0, calls=1, total=MS, least=MS, most=MS):
        body = struct.pack("<I4x4Q", of, calls, total, least, most)
        self.record(TIMING, body + os.fsencode(name) + b"\0")

    def timing_status(self, problem="", dropped=0):
        self.record(TIMING_STATUS, struct.pack("<Q256s", dropped, os.fsencode(problem)))

    def kernel(self, name, launches=1):
        return self.record(KERNEL, struct.pack("<Q", launches) + os.fsencode(name) + b"\0")

    def bad_free(self, frames=(), site=0, misuse=0, code=1, count=1):
        self.record(BAD_FREE, struct.pack("<IIIIQ", self.stack(frames), site, misuse, code, count))

    def hunt(self, check="guard", checked=0, over_limit=0):
        self.record(HUNT, struct.pack("<IIQQ", 1 + (check == "digest"), 0, checked, over_limit))

    def finding(self, bug, site=0, stack=0, freed=0, number=1, kernels=(), culprit=0):
        """`number` is its count, size, offset, length and launches."""
        fields = bug, site, stack, freed, *[number] * 5, *[*kernels, *[0] * 8][:8], culprit
        self.record(FINDING, struct.pack("<4I5Q9I4x", *fields))

    def digest(self, site, ordinal, value, stack=0, source=0):
        self.record(DIGEST, struct.pack("<II4Q12xI", site, stack, ordinal, 8, value, value, source))

    def __bytes__(self):
        used = self.header["used"] or HEADER.size + len(self.records)
        return HEADER.pack(*(self.header | {"used": used}).values()) + self.records


def clean_environment(**more):
    unwanted = ("GPUSHIM_", "LD_PRELOAD", "NO_COLOR", "DEBUGINFOD_")
    return {name: v for name, v in os.environ.items() if not name.startswith(unwanted)} | more


class ToolTest(unittest.TestCase):
    """Each test runs the tool in an empty directory of its own."""

    maxDiff = None

    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name).resolve()

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
        return name

    def tool(self, *arguments, env=None, status=0, tool=TOOL, **more):
        """Arguments that are captures are written to files first."""
        words = [
            self.write(f"{i}.gpushim", word) if isinstance(word, Capture) else word
            for i, word in enumerate(arguments)
        ]
        result = subprocess.run(
            [tool, *words],
            cwd=self.directory,
            env=clean_environment(**(env or {})),
            capture_output=True,
            encoding="utf-8",
            timeout=60,
            check=False,
            **more,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def text(self, *arguments):
        return self.tool("report", *arguments).stdout

    def verdict(self, *arguments):
        return self.text(*arguments).splitlines()[-1].removeprefix("gpushim: ")

    def json(self, *arguments):
        return json.loads(self.text("--format", "json", *arguments))

    def exit_report(self, capture, **more):
        with open(self.directory / self.write("exit", capture), "rb") as file:
            file.seek(0, os.SEEK_END)
            return self.tool("exit-report", stdin=file, **more).stdout

    def assert_refused(self, message, *arguments, **more):
        result = self.tool(*arguments, status=2, **more)
        self.assertEqual((result.stdout, result.stderr), ("", f"gpushim: {message}\n"))
