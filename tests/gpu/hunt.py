#!/usr/bin/env python3
"""The bug hunts on a real GPU: planted bugs against compute-sanitizer, and no false alarms."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from run import Skip, conclude, gpu_host, tail, usual_parser, workplace

HERE = Path(__file__).resolve().parent
PLANTED, SCATTER = "tests/gpu/planted", "examples/scatter"
GUARD, POISON = ("--check", "guard"), ("--fill", "poison")
NO_MODULE = {"CUDA_DISABLE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"}
WORKERS = 16
ATOMIC_BATCHES, ATOMIC_RUNS = 4, 5


@dataclass(frozen=True)
class Bug:
    name: str  # in planted.cu
    title: str
    finding: str = ""  # the type that gpushim must report, if it can see the bug
    offset: int | None = None
    gives_nan: bool = False  # under poison


BUGS = {
    bug.name: bug
    for bug in (
        Bug("overrun-byte", "Write 1 byte past a block of 1,001 bytes", "overrun", 1001),
        Bug("overrun-page", "Write 4 bytes past a block of exactly 2 MiB", "overrun", 2 << 20),
        Bug("overrun-unfreed", "Write 200 bytes past a block never freed", "overrun", 1200),
        Bug("write-freed", "Write to a freed block", "write-after-free", 77),
        Bug("write-reused", "The same, after a new block of its size", "write-after-free", 0),
        Bug("copy-past-end", "`cudaMemcpy` of 1 byte too many", "copy-past-end", 0),
        Bug("memset-freed", "`cudaMemset` of a freed block", "copy-of-freed", 0),
        Bug("race", "Add to repeated indices without atomics", "difference"),
        Bug("read-unwritten", "Read a block that nothing wrote", gives_nan=True),
        Bug("read-past-end", "Read 1 float past a block", gives_nan=True),
        Bug("write-far", "Write 100,000 bytes past a block"),
        Bug("overrun-managed", "Write 1 byte past managed memory"),
        Bug("overrun-tile", "Write 1 float past shared memory"),
    )
}

# The slowest come first. All compute the same in every run.
CORRECT = {
    "torch": ["torch", "torch_train"],
    "cupy": ["cupy", "cupy_without_pool"],
    "cusolver": ["tests/gpu/libraries", "cusolver"],
    "cufft": ["tests/gpu/libraries", "cufft"],
    "cublas": ["examples/cublas"],
    "thrust": ["examples/thrust"],
    "runtime": ["examples/runtime-static"],
    "driver": ["examples/driver"],
    "slow-reduction": ["examples/slow-reduction"],
}


class Failure(Exception):
    pass


class Trial:
    """One case's runs, which leave their output in its directory."""

    def __init__(self, build, directory, deadline):
        self.build, self.directory, self.deadline = build, directory, deadline
        self.output = ""  # of the latest run

    def expect(self, what, found, wanted):
        if found != wanted:
            raise Failure(f"{what}: {found!r}, not {wanted!r}{tail(self.output, 30)}")

    def command(self, program, *arguments):
        if "/" not in program:
            if not gpu_host.package_directories(program):
                raise Skip(f"{sys.executable} has no {program}")
            return [sys.executable, HERE / "frameworks.py", *arguments]
        if not (self.build.root / program).exists():
            raise Skip(f"{program} is not built: scripts/build gpu-programs")
        return [self.build.root / program, *arguments]

    def execute(self, label, command, variables=None):
        log, left = self.directory / f"{label}.txt", self.deadline - time.monotonic()
        if left <= 0:
            raise Failure("no time was left to start it")
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                env=gpu_host.bare_environment() | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            return process.wait(left)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise Failure(f"out of time{tail(log.read_text(errors='replace'))}") from None
        finally:
            self.output = log.read_text(errors="replace")

    def check(self, flags, command, variables=None, label="check", may_fail=False):
        """Returns the JSON report. Leaks are beside the point here."""
        report = self.directory / f"{label}.json"
        flags = [*flags, "--no-framework-pools", "--output", self.directory / label, "-o", report]
        command = [self.build.tool, "check", *flags, "--", *self.command(*command)]
        status = self.execute(label, command, variables)
        if not may_fail or not report.exists():
            self.expect("the status", status, status if status in (0, 23) else "0 or 23")
        report = json.loads(report.read_text())
        if not may_fail:
            by_copies = variables is NO_MODULE
            self.expect("read by copies", report["hunt"]["by_copies"], by_copies)
        if report["findings"] and not may_fail:
            self.expect("the status", status, 23)
        return report

    def expect_clean(self, report):
        self.expect("the findings", [found["message"] for found in report["findings"]], [])
        return "; ".join([report["hunt"]["verdict"], *report["hunt"]["notes"]])

    def expect_same(self, old, new):
        """Every buffer of two runs is compared, and none differs."""
        path = self.directory / "diff.json"
        status = self.execute("diff", [self.build.tool, "diff", "-o", path, old, new])
        self.expect("diff's status", status, 0)
        diff = json.loads(path.read_text())
        self.expect("compared", diff["hunt"]["comparison"]["compared"], diff["hunt"]["digests"])
        return self.expect_clean(diff)

    def expect_finding(self, report, kind, source, mark):
        self.expect("the findings", [found["type"] for found in report["findings"]], [kind])
        found = report["findings"][0]
        lines = (HERE.parents[1] / source).read_text().splitlines()
        marked = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
        self.expect("the line", [found["frames"][found["headline"]]["line"]], marked)
        return found


def find(trial, bug, flags, variables=None):
    report = trial.check(flags, [PLANTED, bug.name], variables)
    found = trial.expect_finding(report, bug.finding, f"{PLANTED}.cu", bug.name)
    trial.expect("the offset", found["offset"], bug.offset)
    if bug.finding.startswith("copy"):
        trial.expect("the error", re.findall(r"^code (\d+)", trial.output, re.M), ["1"])
    return found


def with_gpushim(trial, bug):
    """Like with_sanitizer, returns a cell of the table."""
    if bug.finding:
        differs = bug.finding == "difference"
        find(trial, bug, ("--repeat", "5") if differs else GUARD)
        return f"finds ({'digest' if differs else 'guard'})"
    report = trial.check([*GUARD, *POISON], [PLANTED, bug.name], may_fail=True)
    trial.expect("NaN in the output", bool(re.search("sum is -?nan", trial.output)), bug.gives_nan)
    trial.expect_clean(report)
    if report["processes"][0]["exit_status"]:
        trial.expect("an illegal address", "error 700" in trial.output, True)
        return "no finding; the kernel faults"
    if bug.gives_nan:
        return "no finding; the result is NaN (poison)"
    return "misses; listed as unchecked" if report["hunt"]["unchecked"] else "misses"


def with_sanitizer(trial, bug, tool):
    sanitizer = gpu_host.toolkit_program("compute-sanitizer")
    if not sanitizer:
        raise Skip("compute-sanitizer is not installed")
    flags = ["--tool", tool, "--print-limit", "3", "--show-backtrace", "no"]
    trial.execute(tool, [sanitizer, *flags, *trial.command(PLANTED, bug.name)])
    if "Device not supported" in trial.output:
        raise Skip("compute-sanitizer does not support this device")
    summary = re.search(r"ERROR SUMMARY: (\d+) error", trial.output)
    trial.expect("a summary", bool(summary), True)
    if re.search("= (Invalid __|Uninitialized)", trial.output):
        return "finds"
    if summary[1] == "0":
        return "misses"
    error = re.search(r"Program hit (\w+)", trial.output)
    return f"reports `{error[1]}`" if error else f"reports: {trial.output.splitlines()[1][10:]}"


def by_copies(trial, bug):
    return find(trial, bug, GUARD, NO_MODULE)["message"]


def culprit(trial, bug):
    found = find(trial, bug, [*GUARD, "--check-launches", "on"])
    trial.expect("the culprit", found["culprit"], "set_bytes(char*, long, long)")
    return found["message"]


def no_alarm(trial, flags, command):
    report = trial.check(flags, command)
    hunt = report["hunt"]
    checked = hunt["comparison"]["compared"] if hunt["comparison"] else hunt["guarded_blocks"]
    trial.expect("something checked", checked > 0, True)
    return trial.expect_clean(report)


def digests_by_copies(trial):
    for label, variables in ("kernel", None), ("copies", NO_MODULE):
        trial.check(["--check", "digest"], [PLANTED, "none"], variables, label)
    return trial.expect_same(trial.directory / "kernel", trial.directory / "copies")


def racy_scatter(trial):
    report = trial.check(["--repeat", "5"], [SCATTER])
    found = trial.expect_finding(report, "difference", f"{SCATTER}.cu", "the buffer that differs")
    trial.expect("the kernel", found["kernels"][:1], ["scatter_add(int*, int const*)"])
    return tail(trial.output, 9)


def atomic_scatter(trial):
    """In batches side by side, to save time. The batches are then held against each other."""
    labels = [f"batch-{number}" for number in range(ATOMIC_BATCHES)]

    def run_batch(label):
        own = Trial(trial.build, trial.directory, trial.deadline)
        report = own.check(["--repeat", str(ATOMIC_RUNS)], [SCATTER, "atomic"], label=label)
        own.expect_clean(report)
        own.expect("compared", report["hunt"]["comparison"]["compared"], 3)
        return report["hunt"]["comparison"]["runs"]

    with ThreadPoolExecutor(len(labels)) as pool:
        runs = sum(pool.map(run_batch, labels))
    for label in labels[1:]:
        trial.expect_same(*(trial.directory / name / "run-1" for name in (labels[0], label)))
    trial.expect("the runs", runs, ATOMIC_BATCHES * ATOMIC_RUNS)
    return f"clean in {runs} runs"


def all_cases():
    """Name: function and arguments. The long ones come first, and the sanitizer's last."""
    cases = {"scatter-atomic": [atomic_scatter], "scatter-racy": [racy_scatter]}
    for name, command in CORRECT.items():
        cases[f"digest-{name}"] = [no_alarm, ("--repeat", "2"), command]
        cases[f"guard-{name}"] = [no_alarm, GUARD, command]
    cases["guard-sizes"] = [no_alarm, GUARD, [PLANTED, "none"]]
    cases["copies-digests"] = [digests_by_copies]
    for name in "overrun-byte", "overrun-page", "write-freed":
        cases[f"copies-{name}"] = [by_copies, BUGS[name]]
    for name in "overrun-byte", "write-freed":
        cases[f"culprit-{name}"] = [culprit, BUGS[name]]
    cases |= {f"gpushim-{name}": [with_gpushim, bug] for name, bug in BUGS.items()}
    for tool in "memcheck", "initcheck":
        cases |= {f"{tool}-{name}": [with_sanitizer, bug, tool] for name, bug in BUGS.items()}
    return cases


def run_case(name, case, trial):
    trial.directory.mkdir(parents=True)
    start = time.monotonic()
    try:
        outcome, summary = "ok", case[0](trial, *case[1:])
    except Skip as reason:
        outcome, summary = "skip", str(reason)
    except Failure as reason:
        outcome, summary = "FAIL", str(reason)
    except (LookupError, TypeError, ValueError) as error:
        outcome, summary = "FAIL", f"an odd report: {error!r}{tail(trial.output, 30)}"
    took = time.monotonic() - start
    print(f"{outcome:4} {name:26} {took:5.1f} s  {summary}\n", end="", flush=True)
    return outcome, summary


def print_table(results):
    tools = "gpushim", "memcheck", "initcheck"
    print(f"\n| Planted bug | {' | '.join(tools)} |\n|---|---|---|---|")
    for name, bug in BUGS.items():
        cells = (results.get(f"{tool}-{name}", ("skip", "")) for tool in tools)
        row = " | ".join(text if outcome == "ok" else f"({outcome})" for outcome, text in cells)
        print(f"| {bug.title} | {row} |")
    print()


def main():
    parser = usual_parser(description=__doc__)
    parser.add_argument("--timeout", type=int, default=43, metavar="SECONDS", help="for them all")
    parser.add_argument("only", nargs="*", metavar="PREFIX", help="of the cases to run")
    arguments = parser.parse_args()
    prefixes = tuple(arguments.only or [""])
    cases = {name: case for name, case in all_cases().items() if name.startswith(prefixes)}
    if not cases:
        parser.error(f"no case starts like that; there are {', '.join(all_cases())}")
    deadline = time.monotonic() + arguments.timeout
    with (
        workplace(parser, arguments, ["hunt"]) as (build, root),
        ThreadPoolExecutor(WORKERS) as pool,
    ):

        def run(name):
            return name, run_case(name, cases[name], Trial(build, root / "hunt" / name, deadline))

        results = dict(pool.map(run, cases))
    print_table(results)
    outcomes = Counter(outcome for outcome, _ in results.values())
    return conclude(outcomes)


if __name__ == "__main__":
    sys.exit(main())
