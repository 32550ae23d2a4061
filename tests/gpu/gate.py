#!/usr/bin/env python3
"""Runs `gpushim check`, with no set-up, over real libraries and frameworks on a real GPU."""

import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from run import Skip, conclude, gpu_host, tail, usual_parser, workplace

HERE = Path(__file__).resolve().parent
LEAKED_ARRAY = 4 * 1_234_567  # in script.py


@dataclass(frozen=True)
class Case:
    arguments: str  # of libraries.cu or of script.py
    pools: bool = True
    leaks: bool = False
    verdict: str = "no leaks"

    @property
    def name(self):
        return self.arguments.replace(" ", "-") + ("" if self.pools else "-no-pools")


# Their handles hold something on the device. cuSPARSE's does not.
HOLDERS = "cublas", "cufft", "cusolver", "curand", "cudnn", "nccl"
CASES = [
    Case("torch", verdict="no leaks (PyTorch keeps"),
    Case("torch", pools=False),
    Case("torch leak", pools=False, leaks=True),
    Case("cupy", verdict="no leaks (CuPy keeps"),
    Case("cupy", pools=False),
    Case("cupy leak", pools=False, leaks=True),
    Case("cublas forget-free", leaks=True),
    *(Case(library) for library in (*HOLDERS, "cusparse")),
    *(Case(f"{name} forget-destroy", leaks=True) for name in HOLDERS),
]


def command_of(case, build):
    words = case.arguments.split()
    if words[0] in ("torch", "cupy"):
        if not gpu_host.package_directories(words[0]):
            raise Skip(f"{sys.executable} has no {words[0]}")
        return [sys.executable, HERE / "script.py", *words]
    if not (build.root / "tests/gpu/libraries").exists():
        raise Skip("tests/gpu/libraries is not built: scripts/build gpu-programs")
    return [build.root / "tests/gpu/libraries", *words]


def blame(case, report):
    """What the report blames and what it should: a line of libraries.cu, or the array's size."""
    if case.arguments.endswith(" leak"):
        return report["totals"]["leaked_bytes"], LEAKED_ARRAY
    lines = (HERE / "libraries.cu").read_text().splitlines()
    marked = {n for n, line in enumerate(lines, 1) if line.endswith(f"// {case.arguments}")}
    blamed = {s["frames"][s["headline"]]["line"] for s in report["sites"] if s["leaked_blocks"]}
    return blamed, marked


def judge(case, build, directory, timeout):
    """Returns the verdict line and what is wrong."""
    flags = ["--output", directory / "captures", "-o", directory / "report.json"]
    flags += [] if case.pools else ["--no-framework-pools"]
    done = subprocess.run(
        [build.tool, "check", *flags, "--", *command_of(case, build)],
        env=gpu_host.bare_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
    )
    (directory / "check.txt").write_text(done.stderr)
    if done.stderr.startswith("usage: libraries"):
        raise Skip("it was built without that library")
    if done.returncode != (23 if case.leaks else 0):
        return "", f"it exited {done.returncode}{tail(done.stderr, 30)}"
    verdict = done.stderr.splitlines()[-1]
    if not case.leaks:
        return verdict, "" if case.verdict in verdict else f"the verdict lacks {case.verdict!r}"
    found, wanted = blame(case, json.loads((directory / "report.json").read_text()))
    return verdict, "" if found == wanted else f"it blames {found}, not {wanted}{tail(done.stderr)}"


def run_case(case, build, directory, timeout):
    directory.mkdir(parents=True)
    start = time.monotonic()
    try:
        summary, problem = judge(case, build, directory, timeout)
        outcome = "FAIL" if problem else "ok"
    except Skip as reason:
        outcome, summary, problem = "skip", str(reason), ""
    except subprocess.TimeoutExpired:
        outcome, summary, problem = "FAIL", f"killed after {timeout} s", ""
    heading = f"{outcome:4} {case.name:24} {time.monotonic() - start:5.1f} s  {summary}"
    print(f"{heading}\n  {problem}\n" if problem else f"{heading}\n", end="", flush=True)
    return outcome


def main():
    parser = usual_parser(description=__doc__)
    parser.add_argument("--timeout", type=int, default=38, metavar="SECONDS")
    arguments = parser.parse_args()
    names = [f"gate-{case.name}" for case in CASES]
    with (
        workplace(parser, arguments, names) as (build, root),
        ThreadPoolExecutor(len(CASES)) as pool,
    ):

        def run(case):
            return run_case(case, build, root / f"gate-{case.name}", arguments.timeout)

        outcomes = Counter(pool.map(run, CASES))
    return conclude(outcomes)


if __name__ == "__main__":
    sys.exit(main())
