"""The reader takes every sound capture and refuses every other, saying why."""

import os
import random
import struct
import subprocess
import unittest

from captures import (
    BLOCK,
    FOOTPRINT,
    HEADER,
    HERE,
    KERNEL,
    MODULE,
    NAMED_FRAME,
    NAMED_MODULE,
    OUT_OF_MEMORY,
    RANGE,
    REFUSED_CALL,
    SITE,
    STACK,
    TIMELINE,
    TIMING,
    TIMING_STATUS,
    TOOL,
    UNKNOWN_CALL,
    Capture,
    ToolTest,
)

FIXTURE = HERE / "version-1.gpushim"


class CaptureTest(ToolTest):
    def refuses(self, content, message):
        self.assert_refused(f"bad: {message}", "report", self.write("bad", content))

    def test_version_1_stays_readable(self):
        report = self.json(str(FIXTURE))
        self.assertEqual(report["processes"][0]["command"], "./solver --steps 1000")
        self.assertEqual(
            [(s["id"], s["kind"], s["allocations"], s["leaked_bytes"]) for s in report["sites"]],
            [("26f1651b6d0ad6be", "device", 1000, 0), ("539d3f8066d09a61", "pinned", 3, 8192)],
        )
        self.assertEqual(report["kernels"], [{"name": "step(float*, int)", "launches": 1000}])
        self.assertEqual(report["bad_frees"][0]["site"], report["sites"][0]["id"])
        self.assertEqual(report["totals"]["cache_hits"], 998)
        self.assertEqual([site["bytes_at_peak"] for site in report["sites"]], [2 << 20, 8192])
        process = report["processes"][0]
        self.assertEqual(process["timeline"]["live_bytes"], [1052672, 2105344, 8192, 0])
        self.assertIsNotNone(report["timings"])
        self.assertEqual((process["waiting_ns"], process["out_of_memory"]["count"]), (400000, 3))

    def test_version_2_stays_readable(self):
        report = self.json(str(HERE / "version-2.gpushim"))
        self.assertEqual(
            [(s["id"], s["kind"], s["leaked_blocks"], s["bytes"]) for s in report["sites"]],
            [
                ("7e74a9f1a5884dce", "device", 40, 80 << 20),
                ("459926017d1e89d8", "driver", 0, 64 << 20),
                ("c0608061f47645e4", "stream", 3, 3 << 19),
            ],
        )
        (device,) = report["processes"][0]["footprint"]["devices"]
        self.assertEqual((device["source"], device["peak_bytes"]), ("nvml", 700 << 20))
        self.assertEqual([(g["bytes"], g["steps"]) for g in report["growth"]], [(80 << 20, 40)])

    def test_bad_headers(self):
        self.refuses(b"", "the file is empty")
        self.refuses(b'{"version": 1}' * 100, "not a gpushim capture")
        self.refuses(
            bytes(Capture(version=3))[:12],
            "the capture has version 3 and this gpushim reads version 2: use a newer gpushim",
        )
        self.refuses(
            bytes(Capture())[:100],
            "the capture is cut short: it ends at byte 100, inside its header",
        )
        self.refuses(bytes(Capture())[:-1], "the capture is cut short: it has 543 of 544 bytes")
        self.refuses(
            Capture(used=1 << 40),
            "the capture claims 1099511627776 bytes, and the limit is 256 MiB",
        )
        for field in {"used": 8}, {"header_size": 8}, {"state": 4}, {"host": b"x" * 72}:
            self.refuses(Capture(**field), "the capture's header is damaged")

    def test_bad_records(self):
        for kind, body, message in [
            (SITE, bytes(8), "a site is too short"),
            (SITE, struct.pack("<IH114x", 0, 99), "a site is of an unknown kind"),
            (SITE, struct.pack("<IH110xI", 0, 17, 99), "a site has an unknown cause"),
            (FOOTPRINT, bytes(8), "a footprint is too short"),
            (FOOTPRINT, struct.pack("<iI32x", 0, 3), "a footprint has an unknown device or source"),
            (SITE, struct.pack("<I116x", HEADER.size), "a site refers to no stack"),
            (STACK, struct.pack("<IIQ", 2, 0, 0), "a stack has too many frames"),
            (STACK, struct.pack("<IIQ", 1, 0, 1 << 48), "a frame refers to no module"),
            (MODULE, bytes(64) + b"12345678", "a module's path has no end"),
            (MODULE, b"\x40" + bytes(64), "a build id is too long"),
            (BLOCK, bytes(8), "a block is too short"),
            (BLOCK, bytes(16), "a block refers to no site"),
            (REFUSED_CALL, struct.pack("<16xQ", 1), "a refused call is too short"),
            (REFUSED_CALL, struct.pack("<I20x", 8), "a refused call refers to no stack"),
            (REFUSED_CALL, struct.pack("<16xQ8x", 1), "a refused call refers to no block"),
            (UNKNOWN_CALL, b"12345678", "an entry point's name has no end"),
            (KERNEL, bytes(8), "a kernel's name has no end"),
            (SITE, struct.pack("<112xI4x", HEADER.size), "a site refers to no range"),
            (STACK, struct.pack("<IIQ", 1, 0, NAMED_MODULE << 48), "a frame refers to no name"),
            (TIMELINE, bytes(16), "a timeline is too short"),
            (TIMELINE, struct.pack("<QQ8192x", 1, 513), "a timeline has impossible slots"),
            (TIMELINE, struct.pack("<QQ8192x", 0, 1), "a timeline has impossible slots"),
            (OUT_OF_MEMORY, bytes(8), "an out-of-memory record is too short"),
            (OUT_OF_MEMORY, struct.pack("<72xQ", 1 << 61), "an out-of-memory record is too short"),
            (
                OUT_OF_MEMORY,
                struct.pack("<IH74x", 0, 99),
                "an out-of-memory record is of an unknown kind",
            ),
            (OUT_OF_MEMORY, struct.pack("<I76x", 8), "an out-of-memory record refers to no stack"),
            (
                OUT_OF_MEMORY,
                struct.pack("<72xQ40x", 1),
                "an out-of-memory record refers to no site",
            ),
            (NAMED_FRAME, bytes(12) + b"abc\0", "a frame's name has no end"),
            (NAMED_FRAME, b"\x02" + bytes(15), "a frame is in an unknown language"),
            (RANGE, b"12345678", "a range's name has no end"),
            (TIMING, bytes(40), "a timing's name has no end"),
            (TIMING, b"\x03" + bytes(47), "a timing is of an unknown kind"),
            (TIMING_STATUS, b"x" * 264, "the timings' status has no end"),
        ]:
            capture = Capture()
            offset = capture.record(kind, body)
            self.refuses(capture, f"the capture is damaged at byte {offset}: {message}")

    def test_a_second_of_what_there_is_one_of(self):
        for add, message in [
            (lambda capture: capture.timeline([]), "there are two timelines"),
            (Capture.out_of_memory, "there are two out-of-memory records"),
            (Capture.timing_status, "the timings have two statuses"),
        ]:
            capture = Capture()
            add(capture)
            offset = len(bytes(capture))
            add(capture)
            self.refuses(capture, f"the capture is damaged at byte {offset}: {message}")

    def test_record_of_size_zero(self):
        capture = Capture()
        capture.records += bytes(8)
        self.refuses(capture, "the capture is damaged at byte 544: a record has an impossible size")

    def test_what_a_later_library_may_add_is_skipped(self):
        capture = Capture()
        capture.record(99, b"from the future")
        capture.record(SITE, struct.pack("<IHh7Q56x", 0, 0, 0, 5, 50, 0, 0, 10, 0, 0) + b"more")
        path = self.write("live", bytes(capture) + b"\xff" * 4096)
        self.assertEqual(self.json(path)["totals"]["allocations"], 5)

    def test_torn_and_huge_counters_stay_in_range(self):
        capture = Capture(state=0)
        capture.site(count=1, live=2, size=1 << 62)
        capture.site(count=1, live=2, size=1 << 62)
        totals = self.json(capture)["totals"]
        self.assertEqual((totals["frees"], totals["leaked_bytes"]), (0, (1 << 63) - 1))

    def test_damage_never_crashes(self):
        sound, dice = FIXTURE.read_bytes(), random.Random(1)
        # Most of the file is the timeline's unused slots.
        places = [at for at in range(len(sound)) if any(sound[max(at - 64, 0) : at + 1])]
        statuses = set()
        for _ in range(150):
            damaged = bytearray(sound)
            for _ in range(3):
                damaged[dice.choice(places)] = dice.randrange(256)
            command = [TOOL, "report", "/dev/stdin"]
            result = subprocess.run(command, input=damaged, capture_output=True, check=False)
            result.stdout.decode()
            statuses.add(result.returncode)
        self.assertEqual(statuses, {0, 2})

    def test_paths(self):
        self.assert_refused("gone: No such file or directory", "report", "gone")
        self.write("empty/notes.txt", "")
        self.assert_refused(
            "empty holds no capture (*.gpushim): did the program use CUDA?", "report", "empty"
        )
        os.mkfifo(self.directory / "fifo")
        self.assert_refused("fifo: the file is empty", "report", "fifo")

    def test_a_file_named_twice_counts_once(self):
        self.write("runs/a.gpushim", Capture(pid=1))
        self.write("runs/b.gpushim", Capture(pid=2))
        processes = self.json("runs", "runs/a.gpushim")["processes"]
        self.assertEqual([process["pid"] for process in processes], [1, 2])

    def test_output_file(self):
        path = self.write("a", Capture())
        self.assertEqual(self.text(path, "-o", "out"), "")
        self.assertEqual((self.directory / "out").read_text(), self.text(path))
        self.assert_refused(
            "a is one of the captures: writing the report there would destroy it",
            *("report", "-o", path, path),
        )
        self.assert_refused(
            "cannot write to /dev/full: No space left on device", "report", "-o", "/dev/full", path
        )

    def test_bad_flags(self):
        for flag, message in [
            (
                "--format=xml",
                "'xml' is not a format: expected text, json, html, folded, pprof, perfetto, "
                "prometheus, junit or sarif",
            ),
            ("--top=0", "--top 0 is not valid: expected a whole number above 0"),
            ("--top", "--top needs a value"),
            ("--bogus", "--bogus is not a flag: see 'gpushim report --help'"),
            ("--all", "report needs a capture or a directory: see 'gpushim report --help'"),
        ]:
            self.assert_refused(message, "report", flag)


if __name__ == "__main__":
    unittest.main()
