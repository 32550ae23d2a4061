#!/usr/bin/env python3
"""Holds GPUSHIM_KERNEL_TIME=on against CUDA events, other profilers and frameworks, on a GPU."""

import ctypes
import re
import subprocess
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import Skip, conclude, gpu_host, tail, usual_parser, workplace

HERE = Path(__file__).resolve().parent
LAUNCHES, PAIRS = 20, 50  # in timed.cu
CLEARING = "(gpushim: clearing freed blocks)"


def mapped(pattern):
    """The path of a file that this process has mapped."""
    return re.search(rf"/\S*/{pattern}\S*", Path("/proc/self/maps").read_text())[0]


class Trial:
    def __init__(self, build, directory, timeout):
        self.build, self.directory, self.timeout = build, directory, timeout
        self.stdout = self.stderr = ""
        self.timings = {}

    def program(self, path):
        if not (self.build.root / path).exists():
            raise Skip(f"{path} is not built: scripts/build gpu-programs")
        return self.build.root / path

    def python(self, package, script, *arguments):
        if not gpu_host.package_directories(package):
            raise Skip(f"{sys.executable} has no {package}")
        return sys.executable, HERE / script, *arguments

    def bare(self, *command, **variables):
        done = subprocess.run(
            command,
            env=gpu_host.bare_environment() | {k: str(v) for k, v in variables.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=self.timeout,
            check=False,
        )
        self.stdout, self.stderr = done.stdout, done.stderr
        assert done.returncode == 0, f"it exited {done.returncode}"
        return done.stdout

    def timed(self, *command, complete=True, **variables):
        captures = self.directory / "captures"
        shim = {"LD_PRELOAD": self.build.library, "GPUSHIM_OUTPUT": captures}
        self.bare(*command, GPUSHIM_KERNEL_TIME="on", **shim, **variables)
        (self.directory / "stderr.txt").write_text(self.stderr)
        self.timings = self.build.json_report(captures)["timings"]
        assert self.timings["complete"] == complete, f"complete is not {complete}"
        return self.stdout

    def scenario(self, name, **more):
        return self.timed(self.program("tests/gpu/timed"), name, **more)

    def rows(self, table, name):
        """A kernel's name goes on with its parameters."""
        pattern = rf"(^| ){re.escape(name)}($|\()"
        return [row for row in self.timings[table] if re.search(pattern, row["name"])]

    def expect_calls(self, table, name, wanted):
        found = sum(row["calls"] for row in self.rows(table, name))
        assert found == wanted, f"{found} calls of {name}, not {wanted}"

    def expect_said(self, words):
        assert words in " ".join(self.stderr.split()), f"it never says {words!r}"

    def evidence(self):
        lines = [f"{key}: {self.timings.get(key)}" for key in ("problems", "dropped")]
        for table in "gpu", "host":
            rows = self.timings.get(table, [])[:25]
            lines += [f"{r['calls']:6} x {r['mean_ns']:10} ns  {r['name'][:80]}" for r in rows]
        return tail(self.stdout) + tail(self.stderr, 50) + tail("\n".join(lines), 60)


def events(trial):
    errors = {}
    for name, mean_ns in map(str.split, trial.scenario("events").splitlines()):
        trial.expect_calls("gpu", name, LAUNCHES + 1)
        errors[name] = trial.rows("gpu", name)[0]["mean_ns"] / float(mean_ns) - 1
    summary = ", ".join(f"{name} {error:+.2%}" for name, error in errors.items())
    assert len(errors) == 3 and max(map(abs, errors.values())) <= 0.05, summary
    return f"against events: {summary}"


def example(trial):
    program = trial.program("examples/slow-reduction")
    assert trial.bare(program) == trial.timed(program), "the output changed"
    assert trial.timings["gpu"][0]["name"].startswith("reduce_serially("), "another is on top"
    for name in "reduce_serially", "smooth", "square", "(copy host to device)":
        trial.expect_calls("gpu", name, 20)
    return tail(trial.stderr, 60)


def overlap(trial):
    assert trial.scenario("overlap") == "overlapped\n", "kernels were serialised"
    trial.expect_calls("gpu", "meet", 2)
    trial.expect_calls("host", "cuStreamCreate", 2)


def own_work(trial):
    trial.scenario("churn")
    trial.expect_calls("gpu", "(memset)", PAIRS)
    trial.expect_calls("gpu", CLEARING, PAIRS)
    for name in "cuMemAlloc", "cuMemFree":
        trial.expect_calls("host", name, PAIRS)
    for name in "cuCtxRecordEvent", "cuCtxWaitEvent", "cuMemsetD8Async", "cuStreamCreate":
        trial.expect_calls("host", name, 0)
    return " ".join(f"{row['name']}:{row['calls']}" for row in trial.timings["host"])


def graph(trial):
    trial.scenario("graph")
    trial.expect_calls("gpu", "spin<100>", LAUNCHES)


def reset(trial):
    trial.scenario("reset")
    trial.expect_calls("gpu", "spin<100>", 2 * LAUNCHES)
    trial.expect_calls("gpu", "(memset)", 2 * PAIRS)


def unfinished(trial):
    trial.scenario("unfinished", complete=False)
    trial.expect_calls("gpu", "spin<100>", LAUNCHES)
    assert trial.timings["dropped"] == 1, "the last kernel is not the one thing dropped"


def vanish(trial):
    trial.scenario("vanish", complete=False)
    trial.expect_calls("gpu", "spin<100>", LAUNCHES)


def missing(trial):
    """Without its cache, the loader finds the driver and the system's libraries alone."""
    ctypes.CDLL("libcuda.so.1")
    driver = Path(mapped(r"libcuda\.so")).parent
    if any(driver.glob("libcupti.so*")):
        raise Skip(f"CUPTI lies beside the driver, in {driver}")
    command = mapped("ld-"), "--inhibit-cache", trial.program("examples/slow-reduction")
    trial.timed(*command, complete=False, LD_LIBRARY_PATH=driver, CUDA_HOME=trial.directory)
    trial.expect_said("no kernel times, because CUPTI was not found")


def held(trial):
    log = trial.directory / "counted"
    counter = trial.program("tests/gpu/libcounter.so")
    trial.scenario("overlap", complete=False, CUDA_INJECTION64_PATH=counter, COUNTER_LOG=log)
    trial.expect_said("no kernel times, because another profiler")
    assert log.read_text().count("launch") == 2, "the other profiler lost launches"


def framework(trial, package):
    trial.timed(*trial.python(package, "script.py", package))
    launches = trial.build.json_report(trial.directory / "captures")["totals"]["launches"]
    kernels = sum(row["calls"] for row in trial.timings["gpu"] if row["kind"] == "kernel")
    assert kernels >= launches > 0, f"{kernels} kernels for {launches} launches"
    return f"{kernels} kernels for {launches} launches{tail(trial.stderr, 30)}"


def torch(trial):
    return framework(trial, "torch")


def cupy(trial):
    return framework(trial, "cupy")


def torch_profiler(trial):
    """The script fails unless its own profiler sees kernels."""
    output = trial.timed(*trial.python("torch", "frameworks.py", "torch_profile"), complete=False)
    trial.expect_said("partial, because the program started a profiler")
    assert trial.timings["gpu"], "the step before the profiler is missing"
    return output.splitlines()[-1]


ALONE = [events, example]  # another process on the GPU would stretch their kernels
TOGETHER = [torch_profiler, torch, cupy, overlap, own_work, graph, reset, unfinished, vanish]
TOGETHER += [missing, held]


def run_case(case, trial):
    trial.directory.mkdir(parents=True)
    start = time.monotonic()
    try:
        outcome, text = "ok", case(trial) or ""
    except Skip as reason:
        outcome, text = "skip", str(reason)
    except subprocess.TimeoutExpired as late:
        said = (late.stdout or b"") + (late.stderr or b"")
        outcome, text = "FAIL", f"killed{tail(said.decode(errors='replace'), 50)}"
    except (AssertionError, LookupError, RuntimeError, TypeError, OSError):
        outcome, text = "FAIL", tail(traceback.format_exc(), 7) + trial.evidence()
    seconds = time.monotonic() - start
    print(f"{outcome:4} {case.__name__:16} {seconds:5.1f} s  {text}\n", end="", flush=True)
    return outcome


def main():
    parser = usual_parser(description=__doc__)
    parser.add_argument("--timeout", type=int, default=25, metavar="SECONDS")
    arguments = parser.parse_args()
    with (
        workplace(parser, arguments, ["kernel-time"]) as (build, root),
        ThreadPoolExecutor(len(TOGETHER)) as pool,
    ):

        def run(case):
            directory = root / "kernel-time" / case.__name__
            return run_case(case, Trial(build, directory, arguments.timeout))

        outcomes = Counter(map(run, ALONE))
        outcomes.update(pool.map(run, TOGETHER))
    return conclude(outcomes)


if __name__ == "__main__":
    sys.exit(main())
