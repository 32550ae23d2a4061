"""What scripts/bench does without a GPU. Of its targets, only those that need no clock must be met.

usage: test_bench.py BUILD_DIRECTORY
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = sys.argv.pop()


def bench(*arguments):
    return subprocess.run(
        [sys.executable, "-B", ROOT / "scripts/bench", "--build", BUILD, *arguments],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )


class BenchTest(unittest.TestCase):
    def test_the_pool_meets_its_targets_on_every_trace(self):
        """bench/replay.c states them."""
        traces = list((ROOT / "bench/traces").glob("*.trace"))
        with tempfile.NamedTemporaryFile() as file:
            done = bench("--json", file.name, "traces")
            self.assertEqual(done.returncode, 0, done.stderr)
            met = json.load(file)["tables"]["traces"]["met"]
        for trace in traces:
            self.assertIn(f"| {trace.name} |", done.stdout)
        self.assertEqual(met, [True] * len(traces), done.stdout)

    def test_the_start_has_a_row_and_a_verdict(self):
        done = bench("--rounds=1", "start")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("| added to a start without CUDA |", done.stdout)
        self.assertIn(" of 1 targets met, 0 rows failed", done.stdout)

    def test_it_gives_no_figure_that_needs_a_gpu(self):
        for workload in ("chain", "growth"):
            done = bench(workload)
            self.assertEqual((done.returncode, done.stdout), (77, ""))
            self.assertIn("no GPU", done.stderr)

    def test_it_names_an_unknown_workload(self):
        done = bench("chian")
        self.assertEqual(done.returncode, 2)
        self.assertIn("'chian'", done.stderr)


unittest.main()
