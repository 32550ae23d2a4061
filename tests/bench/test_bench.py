"""What scripts/bench does without a GPU. It counts targets, and asks none to be met.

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
    def test_each_trace_and_the_start_have_a_row_and_a_verdict(self):
        traces = list((ROOT / "bench/traces").glob("*.trace"))
        with tempfile.NamedTemporaryFile() as file:
            done = bench("--rounds=1", "--json", file.name, "start", "traces")
            self.assertEqual(done.returncode, 0, done.stderr)
            document = json.load(file)
        for name in ["added to a start without CUDA", *(trace.name for trace in traces)]:
            self.assertIn(f"| {name} |", done.stdout)
        self.assertIn(f" of {len(traces) + 1} targets met, 0 rows failed", done.stdout)
        self.assertEqual(len(document["tables"]["traces"]["met"]), len(traces))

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
