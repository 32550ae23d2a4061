"""Folded stacks, pprof and Perfetto. Each is also given to the program that users open it with."""

import gzip
import os
import re
import shutil
import subprocess
import unittest
from collections import defaultdict
from xml.etree import ElementTree

from captures import KIB, MIB, MS, Capture, ToolTest
from perfetto import TRACE_PROCESSOR, trace_processor
from protobuf import decode
from scenes import MARKUP, START, stack, training, troubled, with_objects

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

LIVE = [(0, 64 * MIB), (10 * MS, 80 * MIB), (30 * MS, 100 * MIB), (40 * MS, 3 * MIB)]
HELD = [(0, 64 * MIB), (10 * MS, 90 * MIB), (30 * MS, 120 * MIB)]
COUNTERS = {"Live bytes": [*LIVE, (50 * MS, 3 * MIB)], "Held bytes": [*HELD, (50 * MS, 120 * MIB)]}


class ExportTest(ToolTest):
    def export(self, name, *arguments):
        self.text("-o", name, *arguments)
        return self.directory / name

    def read_with(self, *command):
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)


class Folded(ExportTest):
    def test_a_line_for_each_site(self):
        inner = "arrays_empty (core.py:7)"
        step = "main (train.py:50);step (train.py:40)"
        self.assertEqual(
            self.text("--format=folded", training()).splitlines(),
            [
                f"{step};forward (train.py:20);{inner} {800 * MIB}",
                f"main (train.py:48);load (train.py:10);{inner} {64 * MIB}",
                f"main (train.py:52);log (train.py:30);{inner} {4 * MIB}",
                f"{step};norm (train.py:25);{inner} {1000 * KIB}",
            ],
        )

    def test_what_is_not_memory_stands_apart(self):
        lines = self.text("--format=folded", with_objects()).splitlines()
        self.assertEqual(
            {line.split(";")[0]: int(line.split()[-1]) for line in lines},
            {
                "work (train.py:2)": MIB,
                "[stream]": 4000 * 550 * KIB,
                "[event]": 12,
                "[graph]": 200,
                "[driver]": 4096 * MIB,
            },
        )

    def test_what_is_missing_stands_as_a_frame(self):
        capture = Capture(gaps=2)
        self.assertEqual(self.text("--format=folded", capture), "[incomplete record] 0\n")
        capture.site(size=2)
        capture.site([(None, 0x10)], size=1, truncated=True)
        self.assertEqual(
            self.text("--format=folded", capture),
            "[incomplete record];[no stack] 2\n"
            "[incomplete record];[deeper];?? (generated code+0x10) 1\n",
        )

    @unittest.skipUnless(os.path.exists(FLAMEGRAPH), "needs libdevel-nytprof-perl")
    def test_flamegraph_reads_it(self):
        capture = Capture()
        capture.site(stack(capture, ("a;b\nc 12", 1), ("operator&", 2), file="x;y.py"), size=300)
        capture.site(stack(capture, ("plain", 3)), size=100)
        drawn = self.read_with("perl", FLAMEGRAPH, self.export("a.folded", capture))
        self.assertEqual(drawn.stderr, "")
        tree = ElementTree.fromstring(drawn.stdout)
        titles = [title.text for title in tree.iter("{http://www.w3.org/2000/svg}title")]
        self.assertIn("all (400 samples, 100%)", titles)
        self.assertIn(r"a\x3bb\x0ac 12 (x\x3by.py:1) (300 samples, 75.00%)", titles)
        self.assertIn(r"operator& (x\x3by.py:2) (300 samples, 75.00%)", titles)


class Pprof(ExportTest):
    def test_samples_and_comments(self):
        profile = decode(gzip.decompress(self.export("a.pb.gz", training(gaps=2)).read_bytes()))
        texts = [text.decode() for text in profile[6]]
        functions = {f[1][0]: texts[f[2][0]] for f in map(decode, profile[5])}
        lines = {place[1][0]: decode(place[4][0]) for place in map(decode, profile[4])}
        places = {key: f"{functions[line[1][0]]}:{line[2][0]}" for key, line in lines.items()}
        samples = {" ".join(places[i] for i in s[1]): s[2] for s in map(decode, profile[2])}
        self.assertEqual(
            [texts[decode(kind)[1][0]] for kind in profile[1]],
            [
                "alloc_objects",
                "alloc_space",
                "leak_objects",
                "leak_space",
                "peak_space",
                "driver_space",
                "pooled_space",
                "pooled_peak_space",
            ],
        )
        self.assertEqual(
            samples,
            {
                "forward:20 step:40 main:50": [50, 800 * MIB, 0, 0, 32 * MIB, 0, 0, 0],
                "load:10 main:48": [1, 64 * MIB, 0, 0, 64 * MIB, 0, 0, 0],
                "log:30 main:52": [4, 4 * MIB, 3, 3 * MIB, 4 * MIB, 0, 0, 0],
                "norm:25 step:40 main:50": [1000, 1000 * KIB, 0, 0, 0, 0, 0, 0],
            },
        )
        self.assertEqual((texts[0], profile[9], profile[10]), ("", [START], [50 * MS]))
        (reason,) = self.json(training(gaps=2))["incomplete_reasons"]
        self.assertIn(f"Incomplete: {reason}", [texts[i] for i in profile[13]])

    def test_objects_and_the_drivers_memory(self):
        profile = decode(gzip.decompress(self.export("a.pb.gz", with_objects()).read_bytes()))
        values = [sample[2] for sample in map(decode, profile[2])]
        self.assertIn([12, 0, 12, 0, 0, 0, 0, 0], values)
        self.assertIn([0, 0, 0, 0, 0, 4096 * MIB, 0, 0], values)

    @unittest.skipUnless(shutil.which("go"), "needs golang-go")
    def test_pprof_reads_it(self):
        def flat(capture, *flags):
            path = self.export("a.pb.gz", capture)
            top = self.read_with("go", "tool", "pprof", "-top", *flags, path).stdout
            self.assertIn("gpushim: ", top)
            rows = re.findall(r"^ *([1-9]\S*) +\S+% +\S+% +\S+ +\S+%  (.*)", top, re.M)
            return {name: value for value, name in rows}

        self.assertEqual(flat(training()), {"load": "64MB", "forward": "32MB", "log": "4MB"})
        self.assertEqual(flat(training(), "-sample_index=leak_objects"), {"log": "3"})
        self.assertEqual(flat(training(), "-tagfocus=range=epoch"), {"forward": "32MB"})
        self.assertEqual(flat(troubled(MARKUP)), {MARKUP[0]: "76GB"})


class Perfetto(ExportTest):
    def tracks(self, *captures):
        """{(parent's name, name): [(time, value or name)]}"""
        names, tracks = {}, defaultdict(list)
        for packet in map(decode, decode(self.export("a.pftrace", *captures).read_bytes())[1]):
            for track in map(decode, packet[60]):
                parent = names[track[5][0]][1] if track[5] else None
                names[track[1][0]] = parent, track[2][0].decode()
            for event in map(decode, packet[11]):
                value = event[30][0] if event[30] else event[23][0].decode()
                tracks[names[event[11][0]]].append((packet[8][0], value))
        return tracks

    def test_counters_and_marks(self):
        process = "./train (pid 100 on node1)"
        self.assertEqual(
            self.tracks(training()),
            {
                (None, "gpushim"): [(0, "leaked 3.0 MiB in 3 blocks")],
                (None, process): [(30 * MS, "Peak: 100 MiB")],
                **{(process, name): points for name, points in COUNTERS.items()},
            },
        )

    def test_leaked_objects_are_marked(self):
        marks = [name for _, name in self.tracks(with_objects())[None, "gpushim"]]
        self.assertRegex(marks[2], "^12 events leaked from tick at train.py:4")

    def test_processes_share_a_clock(self):
        later = training(rank=1, start_ns=START + 7 * MS, gaps=2)
        tracks = self.tracks(later, troubled())
        self.assertEqual(tracks[None, "./train (rank 1, pid 100 on node1)"][0][0], 37 * MS)
        self.assertIn((2 * MS, "Out of memory"), tracks[None, "./app --flag (pid 100 on --flag)"])
        self.assertEqual(len(tracks[None, "gpushim: incomplete record"]), 2)

    @unittest.skipUnless(TRACE_PROCESSOR, "no trace processor: run scripts/setup")
    def test_perfetto_reads_it(self):
        trace = self.export("a.pftrace", training()).read_bytes()
        with trace_processor(trace) as query:
            for name, points in COUNTERS.items():
                counter = f"counter join counter_track t on t.id = track_id where name = '{name}'"
                self.assertEqual(sorted(map(tuple, query("ts, value", counter))), points)
            self.assertEqual(query("unit", "counter_track"), [["bytes"]] * 2)
            self.assertIn([30 * MS, "Peak: 100 MiB"], query("ts, name", "slice"))
            self.assertEqual(query("name", "stats where severity != 'info' and value"), [])


if __name__ == "__main__":
    unittest.main()
