#!/usr/bin/env python3
"""Leaks each kind of driver object on a real GPU, side by side, and compares what `gpushim check`
says with the truth. Then checks that what the frameworks keep for themselves passes."""

import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import conclude, gpu_host, tail, usual_parser, workplace

HERE, MIB = Path(__file__).resolve().parent, 1 << 20
# The cases of objects.cu whose kind has another name.
KINDS = {"instance": "graph", "nested": "graph", "library": "module"}
EXACT = {"registered": 7 * MIB, "ipc": 512 * MIB}
# These run alone first, so that the device's free memory tells what they took.
MEASURED = ["stream", "instance", "context", "stack", "limit"]
NO_LEAKS = ["stack", "limit"]
LEAKS = [
    "event",
    "graph",
    "nested",
    "module",
    "library",
    "texture",
    "mempool",
    "registered",
    "reservation",
    "ipc",
]
LEAKS += [case for case in MEASURED if case not in NO_LEAKS]
KEEPERS = [
    "torch_eager",
    "torch_expandable",
    "torch_compile",
    "torch_nccl",
    "triton",
    "cupy",
    "jax",
]


class Checker:
    def __init__(self, build, root):
        self.build, self.root, self.bytes_alone = build, root, {}

    def check(self, name, status, *command, flags=()):
        """Returns the command's output and the report."""
        report = self.root / f"objects-{name}" / "report.json"
        report.parent.mkdir(parents=True)
        done = subprocess.run(
            [self.build.tool, "check", *flags, "-o", report, "--", *command],
            env=gpu_host.bare_environment(),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=False,
        )
        assert done.returncode == status, f"it exited {done.returncode}{tail(done.stderr, 80)}"
        return done.stdout, json.loads(report.read_text())

    def blamed(self, case, name):
        """Returns the bytes that the report gives the case's line, and those the device lost."""
        leaks = case not in NO_LEAKS
        printed, report = self.check(name, 23 * leaks, self.build.root / "tests/gpu/objects", case)
        count, lost = map(int, printed.split())
        lines = (HERE / "objects.cu").read_text().splitlines()
        (line,) = [n for n, text in enumerate(lines, 1) if text.endswith(f"// {case}")]
        (site,) = [
            site
            for site in report["sites"]
            if (site["leaked_blocks"] if leaks else site["cause"] in ("launch", "limit"))
        ]
        found = site["kind"], site["frames"][site["headline"]]["line"], site["allocations"]
        assert found == (KINDS.get(case, case) if leaks else "driver", line, count), found
        assert site["bytes"] == EXACT.get(case, site["bytes"]), site["bytes"]
        return site["bytes"], lost

    def alone(self, case):
        reported, lost = self.blamed(case, f"{case}-alone")
        assert abs(reported - lost) <= lost / 50, f"{reported} reported, {lost} lost"
        self.bytes_alone[case] = reported
        return f"{reported / MIB:.0f} MiB reported, {lost / MIB:.0f} MiB lost"

    def leak(self, case):
        """Beside the others, whose memory must not show."""
        reported, _ = self.blamed(case, case)
        assert reported <= self.bytes_alone.get(case, reported), f"{reported} bytes"
        return f"{reported / MIB:.0f} MiB"

    def clean(self, case):
        self.check(f"{case}-clean", 0, self.build.root / "tests/gpu/objects", case, "clean")
        return ""

    def keeper(self, name):
        _, report = self.check(name, 0, sys.executable, HERE / "keepers.py", name)
        assert report["totals"]["suppressed_objects"], "it kept no object"
        return f"{report['totals']['suppressed_objects']} objects kept"


def run_case(test, case):
    start = time.monotonic()
    try:
        outcome, summary = "ok", test(case)
    except (AssertionError, ValueError, subprocess.TimeoutExpired) as problem:
        outcome, summary = "FAIL", str(problem)
    name = f"{case}, {test.__name__}"
    print(f"{outcome:4} {name:26} {time.monotonic() - start:5.1f} s  {summary}", flush=True)
    return outcome


def main():
    parser = usual_parser(description=__doc__)
    arguments = parser.parse_args()
    names = [*LEAKS, *KEEPERS, *(f"{c}-alone" for c in MEASURED), *(f"{c}-clean" for c in LEAKS)]
    keepers = [name for name in KEEPERS if gpu_host.package_directories(name.split("_")[0])]
    with workplace(parser, arguments, [f"objects-{name}" for name in names]) as (build, root):
        checker = Checker(build, root)
        outcomes = Counter(run_case(checker.alone, case) for case in MEASURED)
        jobs = [(checker.keeper, name) for name in keepers]
        jobs += [(test, case) for case in LEAKS for test in (checker.leak, checker.clean)]
        with ThreadPoolExecutor(16) as pool:
            outcomes.update(pool.map(lambda job: run_case(*job), jobs))
    return conclude(outcomes + Counter(skip=len(KEEPERS) - len(keepers)))


if __name__ == "__main__":
    sys.exit(main())
