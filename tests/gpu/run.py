#!/usr/bin/env python3
"""Runs real programs on a real GPU, without and with the shim.

Both runs must print the same, and the report must agree with a source that owes nothing to the
shim: the program's construction, CUPTI (see counter.c) or compute-sanitizer.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
import gpu_host

SKIPPED = 77


@dataclass(frozen=True)
class Case:
    name: str
    command: list  # a path in the build, or a Python package and a function of frameworks.py
    environment: dict = field(default_factory=dict)
    totals: dict = field(default_factory=dict)  # known by construction
    cupti: bool = False  # CUPTI counts the bare run
    source: str = ""  # the leaks are at its lines that say "never freed"
    sanitizer: str = ""  # "leaks": it must find the same ones; "beside": both runs are under it
    kind: str = ""  # of memory, which the report must show
    hits: bool = False  # the cache must serve most allocations
    says: str = ""  # a pattern for the shim's stderr
    ncu: bool = False  # both runs are under Nsight Compute, and must show it the same kernels
    alone: bool = False  # it needs the whole device


def totals(allocations, frees, launches, leaked_bytes):
    return {
        "allocations": allocations,
        "frees": frees,
        "launches": launches,
        "leaked_blocks": allocations - frees,
        "leaked_bytes": leaked_bytes,
    }


def torch_case(name, function="torch_train", allocator="", cupti=True, **more):
    if allocator:
        more["environment"] = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    return Case(name, ["torch", function], cupti=cupti, **more)


UNCACHED = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
# Autotuning would launch a different number of kernels each time.
JAX = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}
DRIVER = Case(
    "driver",
    ["examples/driver"],
    totals=totals(202, 201, 201, 1200000),
    source="examples/driver.c",
    sanitizer="leaks",
    hits=True,
)
RUNTIME = replace(
    DRIVER,
    name="runtime-static",
    command=["examples/runtime-static"],
    totals=totals(506, 500, 1000, (2 << 20) + 5 * 4096),
    source="examples/runtime.cu",
)

# The slowest come first.
CASES = [
    torch_case("torch-shared-tensor", "torch_share"),
    Case("jax", ["jax", "jax_loop"], JAX, cupti=True),
    torch_case("torch-cached"),
    torch_case("torch-uncached", environment=UNCACHED, hits=True),
    torch_case("torch-long", "torch_train_long", environment=UNCACHED, hits=True),
    torch_case("torch-async", allocator="backend:cudaMallocAsync", kind="async"),
    torch_case("torch-expandable", allocator="expandable_segments:True", kind="vmm"),
    torch_case("torch-graph", "torch_graph"),
    # CUPTI takes one subscriber, and the profiler is it.
    torch_case("torch-profiler", "torch_profile", environment=UNCACHED, cupti=False, hits=True),
    Case("cupy", ["cupy", "cupy_without_pool"], cupti=True, hits=True),
    Case("ncu-cupy", ["cupy", "cupy_without_pool"], ncu=True, hits=True),
    Case("cublas", ["examples/cublas"], cupti=True, hits=True),
    Case(
        "thrust",
        ["examples/thrust"],
        totals={"leaked_blocks": 1, "leaked_bytes": 200},
        cupti=True,
        source="examples/thrust.cu",
        sanitizer="leaks",
        hits=True,
    ),
    DRIVER,
    RUNTIME,
    # With both sources of truth, this one tests the counter too.
    replace(RUNTIME, name="runtime-shared", command=["examples/runtime-shared"], cupti=True),
    replace(DRIVER, name="sanitizer-driver", sanitizer="beside", hits=False),
    replace(RUNTIME, name="sanitizer-runtime", sanitizer="beside", hits=False),
    replace(DRIVER, name="ncu-driver", sanitizer="", ncu=True),
    replace(RUNTIME, name="ncu-runtime", sanitizer="", ncu=True),
    Case(
        "async",
        ["tests/gpu/async"],
        totals=totals(101, 100, 100, 1 << 20),
        source="tests/gpu/async.cu",
        kind="async",
    ),
    Case("managed", ["tests/gpu/managed"], totals=totals(10, 10, 10, 0)),
    *(
        Case(
            f"teardown-{runtime}{suffix}",
            [f"tests/gpu/teardown-{runtime}"],
            environment,
            totals=totals(9, 7, 0, 1024) | {"leaked_objects": 0},
            source="" if runtime == "stripped" else "tests/gpu/teardown.cu",
            says="1 free refused with error 800",
        )
        for runtime in ("static", "shared", "stripped")
        for suffix, environment in (("", {}), ("-early", {"EARLY": "1"}))
    ),
    Case(
        "teardown-libraries",
        ["tests/gpu/teardown-libraries"],
        totals={"leaked_blocks": 0, "leaked_objects": 0},
    ),
    *(
        Case(f"pressure-{consumer}", ["tests/gpu/pressure", consumer], alone=True)
        for consumer in ("launch", "module", "cublas", "async")
    ),
    Case(
        "out-of-memory",
        ["tests/gpu/pressure", "hoard"],
        says=r"Request +4.0 GiB of device memory, by hoard(?s:.*)GiB in \d+ blocks, .* old +hoard",
        alone=True,
    ),
]


class Skip(Exception):
    pass


def tail(text, lines=12):
    return "".join(f"\n    | {line[:240]}" for line in text.splitlines()[-lines:])


def counted_by_cupti(log):
    counts = Counter(allocations=0, frees=0, launches=0)
    for event, *size in map(str.split, log.splitlines()):
        if size:
            counts.update({"allocations": 1, f"{event} blocks": 1, f"{event} bytes": int(size[0])})
        else:
            counts["frees" if event == "free" else "launches"] += 1
    return counts


def counted_by_shim(report):
    counts = Counter(report["totals"])
    for site in report["sites"]:
        counts[f"{site['kind']} blocks"] += site["allocations"]
        counts[f"{site['kind']} bytes"] += site["bytes"]
    return counts


def leaks_by_shim(report, file):
    """{line: (blocks, bytes)}, by the innermost frame in `file`; line 0 if there is none."""
    leaks = {}
    for site in report["sites"]:
        if site["leaked_blocks"]:
            lines = (f["line"] for f in site["frames"] if Path(f["file"] or "").name == file)
            add_leak(leaks, next(lines, 0), site["leaked_blocks"], site["leaked_bytes"])
    return leaks


def leaks_by_sanitizer(log, file):
    leaks = {}
    for leak in log.split("========= Leaked ")[1:]:
        line = re.search(rf"\b{re.escape(file)}:(\d+)", leak)
        add_leak(leaks, int(line[1]) if line else 0, 1, int(leak.split()[0].replace(",", "")))
    return leaks


def add_leak(leaks, line, blocks, size):
    blocks_before, size_before = leaks.get(line, (0, 0))
    leaks[line] = (blocks_before + blocks, size_before + size)


class Trial:
    """One case's runs. It goes on past a disagreement, to tell of them all."""

    def __init__(self, case, build, directory, timeout):
        self.case, self.build, self.directory, self.timeout = case, build, directory, timeout
        self.problems = []
        self.summary = ""

    def expect(self, what, found, source, wanted):
        if found != wanted:
            self.problems.append(f"{what}: {found} under the shim, {wanted} {source}")

    def built(self, path):
        if not (self.build.root / path).exists():
            raise Skip(f"{path} is not built: scripts/build gpu-programs")
        return str(self.build.root / path)

    def command(self):
        first, *arguments = self.case.command
        if "/" in first:
            return [self.built(first), *arguments]
        if not gpu_host.package_directories(first):
            raise Skip(f"{sys.executable} has no {first}")
        return [sys.executable, str(Path(__file__).with_name("frameworks.py")), *arguments]

    def execute(self, label, command, **variables):
        """Returns stdout and stderr, which also stay in the case's directory."""
        paths = [self.directory / f"{label}.{stream}" for stream in ("stdout", "stderr")]
        with paths[0].open("w") as stdout, paths[1].open("w") as stderr:
            process = subprocess.Popen(
                command,
                env=gpu_host.bare_environment() | self.case.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            ending = process.wait(self.timeout) and f"exited {process.returncode}"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            ending = f"was killed after {self.timeout} s"
        output, errors = (path.read_text(errors="replace") for path in paths)
        if ending:
            self.problems.append(f"the {label} run {ending}{tail(output, 4)}{tail(errors)}")
        return output, errors

    def sanitized(self, command, label, *flags):
        sanitizer = gpu_host.toolkit_program("compute-sanitizer")
        if not sanitizer:
            raise Skip("compute-sanitizer is not installed")
        return [sanitizer, "--log-file", f"{self.directory}/{label}.sanitizer", *flags, *command]

    def sanitizer_log(self, label):
        log = (self.directory / f"{label}.sanitizer").read_text(errors="replace")
        if "Device not supported" in log:
            raise Skip("compute-sanitizer does not support this device")
        return log

    def profiled(self, command, label):
        ncu = gpu_host.toolkit_program("ncu")
        if not ncu:
            raise Skip("ncu is not installed")
        flags = ["--clock-control", "none", "--metrics", "launch__grid_size", "--launch-count", "4"]
        return [ncu, "--log-file", f"{self.directory}/{label}.ncu", *flags, *command]

    def profiled_kernels(self, label):
        log = (self.directory / f"{label}.ncu").read_text(errors="replace")
        return re.findall(r'Profiling "([^"]*)"', log)

    def run(self):
        case, directory = self.case, self.directory
        bare = shimmed = self.command()
        if case.sanitizer == "beside":
            bare, shimmed = self.sanitized(bare, "bare"), self.sanitized(shimmed, "shim")
        if case.ncu:
            bare, shimmed = self.profiled(bare, "bare"), self.profiled(shimmed, "shim")
        counter = {}
        if case.cupti:
            counter["CUDA_INJECTION64_PATH"] = self.built("tests/gpu/libcounter.so")
            counter["COUNTER_LOG"] = str(directory / "cupti.log")

        bare_output, bare_errors = self.execute("bare", bare, **counter)
        if case.ncu and not self.profiled_kernels("bare"):
            raise Skip("ncu cannot profile on this host")
        output, exit_report = self.execute(
            "shim",
            shimmed,
            LD_PRELOAD=str(self.build.library),
            GPUSHIM_OUTPUT=str(directory / "captures"),
        )
        if output != bare_output:
            self.problems.append(f"stdout was{tail(bare_output)}\n  and became{tail(output)}")
        if not re.search(case.says, exit_report):
            self.problems.append(f"stderr lacks {case.says}{tail(exit_report, 40)}")
        if case.sanitizer == "beside" and "SUMMARY: 0 errors" not in self.sanitizer_log("shim"):
            self.problems.append(f"compute-sanitizer objects{tail(self.sanitizer_log('shim'), 20)}")
        if case.ncu:
            kernels = self.profiled_kernels("shim")
            self.expect("profiled kernels", kernels, "without", self.profiled_kernels("bare"))

        report = self.build.json_report(directory / "captures")
        (directory / "report.json").write_text(json.dumps(report))
        (directory / "report.txt").write_text(self.build.report(directory / "captures", "--all"))
        self.check_counts(report, bare_errors)
        if case.source:
            self.check_leaks(report, exit_report)
        if self.problems and case.name.startswith("teardown"):
            self.problems.append(f"the program said{tail(output)}")

    def check_counts(self, report, bare_errors):
        case, counts = self.case, counted_by_shim(report)
        shown = ("allocations", "cache_hits", "launches", "leaked_blocks")
        self.summary = ", ".join(f"{counts[key]} {key}" for key in shown)

        self.expect("incomplete_reasons", report["incomplete_reasons"], "wanted", [])
        for key, value in case.totals.items():
            self.expect(key, counts[key], "by construction", value)
        if case.kind and not counts[f"{case.kind} blocks"]:
            self.problems.append(f"the report shows no {case.kind} memory")
        if case.hits and 2 * counts["cache_hits"] <= counts["allocations"]:
            self.problems.append("the cache served at most half of the allocations")
        if not case.cupti:
            return
        log = self.directory / "cupti.log"
        if not log.exists() or not log.stat().st_size:
            self.problems.append(f"the CUPTI counter saw nothing{tail(bare_errors)}")
            return
        for key, value in counted_by_cupti(log.read_text()).items():
            self.expect(key, counts[key], "by CUPTI", value)

    def check_leaks(self, report, exit_report):
        source = gpu_host.ROOT / self.case.source
        lines = source.read_text().splitlines()
        marked = [number for number, line in enumerate(lines, 1) if "never freed" in line]
        leaks = leaks_by_shim(report, source.name)
        self.expect("leaking lines", sorted(leaks), "by construction", marked)
        for number in marked:
            if f"{source.name}:{number}" not in exit_report:
                self.problems.append(f"the exit report lacks {source.name}:{number}")

        if self.case.sanitizer != "leaks":
            return
        self.execute("leak-check", self.sanitized(self.command(), "leaks", "--leak-check", "full"))
        log = self.sanitizer_log("leaks")
        theirs = leaks_by_sanitizer(log, source.name)
        self.expect("{line: (blocks, bytes)}", leaks, f"by compute-sanitizer{tail(log)}", theirs)


def run_case(case, build, directory, timeout):
    (directory / case.name / "captures").mkdir(parents=True)
    timeout *= 1 if "/" in case.command[0] else 3
    trial = Trial(case, build, directory / case.name, timeout)
    start, verdict = time.monotonic(), "ok"
    try:
        trial.run()
    except Skip as reason:
        verdict, trial.summary = "skip", str(reason)
    except Exception as error:  # the other cases are still worth running
        trial.problems.append(f"{type(error).__name__}: {error}")
    if trial.problems:
        verdict = "FAIL"
    heading = f"{verdict:4} {case.name:22} {time.monotonic() - start:5.1f} s  {trial.summary}"
    print("\n  ".join([heading, *trial.problems]) + "\n", end="", flush=True)
    return verdict


def usual_parser(**help_texts):
    """With the flags that every script here takes."""
    parser = argparse.ArgumentParser(**help_texts)
    parser.add_argument("--build", type=Path, metavar="DIR", help="a build directory or a bundle")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save captures and reports here")
    return parser


@contextlib.contextmanager
def workplace(parser, arguments, names):
    """Gives the build, and a directory that has none of `names` yet. Exits without a GPU."""
    for name in names:
        if arguments.keep and (arguments.keep / name).exists():
            parser.error(f"{arguments.keep / name} exists already")
    if not gpu_host.gpu_name():
        print("no GPU")
        sys.exit(SKIPPED)
    with tempfile.TemporaryDirectory() as scratch:
        yield gpu_host.Build(arguments.build), (arguments.keep or Path(scratch)).resolve()


def conclude(outcomes):
    """Prints the counts, and returns the exit status."""
    print(f"{outcomes['ok']} passed, {outcomes['FAIL']} failed, {outcomes['skip']} skipped")
    if outcomes["FAIL"]:
        return 1
    return 0 if outcomes["ok"] else SKIPPED


def parse_arguments():
    parser = usual_parser(
        description=__doc__, epilog="cases: " + ", ".join(case.name for case in CASES)
    )
    parser.add_argument("patterns", nargs="*", metavar="CASE", help="a name or a shell pattern")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count(), 16), metavar="N")
    parser.add_argument(
        "--timeout",
        type=int,
        default=30,
        metavar="SECONDS",
        help="for a run; Python gets 3 times it",
    )
    arguments = parser.parse_args()
    for pattern in arguments.patterns:
        if not any(fnmatch(case.name, pattern) for case in CASES):
            parser.error(f"no case matches {pattern!r}")
    patterns = arguments.patterns or ["*"]
    arguments.cases = [c for c in CASES if any(fnmatch(c.name, p) for p in patterns)]
    return parser, arguments


def main():
    parser, arguments = parse_arguments()
    with workplace(parser, arguments, [case.name for case in arguments.cases]) as (build, root):

        def run(case):
            return run_case(case, build, root, arguments.timeout)

        with ThreadPoolExecutor(arguments.jobs) as pool:
            verdicts = Counter(pool.map(run, [c for c in arguments.cases if not c.alone]))
        verdicts.update(run(case) for case in arguments.cases if case.alone)

    return conclude(verdicts)


if __name__ == "__main__":
    sys.exit(main())
