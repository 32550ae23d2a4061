"""Times the benchmarks on a real GPU and prints a Markdown table.

A workload's modes take turns, one repetition each, after a repetition to warm up. All its rounds
are done before the next workload starts, since the library releases a cache that stays idle.
"""

import argparse
import contextlib
import json
import math
import subprocess
import sys
import time
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import gpu_host
from pool import TABLES, Table
from results import HEADER, LEGEND, Result
from suite import BENCHMARKS, DEFAULT, MODES, START, Benchmark, Mode, Row
from workers import Probe, Worker, WorkerError, start_worker, why_missing

Key = tuple[str, tuple[str, ...], Mode, int]


class Workers:
    """The running workers. Those that the next benchmark does not need end before it starts."""

    def __init__(self, build: gpu_host.Build) -> None:
        self.build = build
        self.workers: dict[Key, Worker] = {}

    def start_for(self, benchmark: Benchmark, rows: list[Row]) -> dict[str, list[Worker]]:
        def keys(row: Row) -> list[Key]:
            family = benchmark.family or benchmark.name
            return [(family, row.command, row.mode, copy) for copy in range(benchmark.copies)]

        wanted = {key: row for row in rows for key in keys(row)}
        self.end([key for key in self.workers if key not in wanted])
        new = [key for key in wanted if key not in self.workers]
        for key in new:
            self.workers[key] = start_worker(wanted[key], self.build)
        for key in new:
            with contextlib.suppress(WorkerError):  # its first measurement raises it again
                self.workers[key].wait_until_ready()
        return {row.label: [self.workers[key] for key in keys(row)] for row in rows}

    def end(self, keys: list[Key]) -> None:
        for key in keys:
            self.workers[key].stop()
        for key in keys:
            self.workers.pop(key).close()


def measure(benchmark: Benchmark, running: Workers, rounds: int) -> Result:
    result = Result(benchmark)
    for row in benchmark.rows:
        if reason := why_missing(row, running.build):
            result.skipped[row.label] = reason
    rows = [row for row in benchmark.rows if row.label not in result.skipped]
    workers = running.start_for(benchmark, rows)

    expected = None
    # Negative turns are warm-ups. Every other pass runs backwards, so no row is always first.
    for turn in range(-benchmark.copies, rounds * benchmark.rounds):
        for row in rows[:: -1 if turn // benchmark.copies % 2 else 1]:
            if row.label in result.failures:
                continue
            time.sleep(benchmark.rest)
            try:
                sample = workers[row.label][turn % benchmark.copies].measure(row.request)
                expected = expected or sample.result
                if not math.isclose(sample.result or 0, expected or 0, rel_tol=1e-3):
                    raise WorkerError(f"computed {sample.result} where another got {expected}")
            except WorkerError as error:
                result.failures[row.label] = str(error)
                result.seconds.pop(row.label, None)
                print(f"{benchmark.name}, {row.label}: {error}", file=sys.stderr)
                continue
            if turn >= 0:
                result.seconds.setdefault(row.label, []).append(sample.seconds)

    if DEFAULT.name in result.seconds and not isinstance(workers[DEFAULT.name][0], Probe):
        try:
            result.note = workers[DEFAULT.name][0].describe_hits()
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            result.note = f"no report: {error}"
    return result


def parse_arguments() -> argparse.Namespace:
    names = list(dict.fromkeys(benchmark.name for benchmark in BENCHMARKS)) + list(TABLES)
    modes = [mode.name for mode in MODES]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads: {', '.join(names)}")
    add = parser.add_argument
    add("patterns", nargs="*", metavar="WORKLOAD", help="a name or a shell pattern (default: all)")
    add("--native", action="store_true", help="leave out the PyTorch and CuPy workloads")
    add("--modes", default=",".join(modes), metavar="A,B", help="default: %(default)s")
    add("--rounds", type=int, default=7, metavar="N", help="default: 7; more where 1%% matters")
    add("--json", type=Path, metavar="FILE", help="also write every sample there")
    add("--build", type=Path, metavar="DIR", help="a build directory or a bundle")
    arguments = parser.parse_args()
    arguments.modes = arguments.modes.split(",")
    for pattern in arguments.patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no workload matches {pattern!r}")
    for mode in arguments.modes:
        if mode not in modes:
            parser.error(f"no mode is called {mode!r}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def is_named(name: str, arguments: argparse.Namespace) -> bool:
    return any(fnmatch(name, pattern) for pattern in arguments.patterns or ["*"])


def select(arguments: argparse.Namespace) -> list[Benchmark]:
    chosen = []
    for benchmark in BENCHMARKS:
        rows = [row for row in benchmark.rows if row.mode.name in arguments.modes]
        named = is_named(benchmark.name, arguments)
        if rows and named and ("/" in rows[0].command[0] or not arguments.native):
            chosen.append(replace(benchmark, rows=rows))
    return chosen


def main() -> int:
    arguments = parse_arguments()
    benchmarks = select(arguments)
    names = [name for name in TABLES if is_named(name, arguments)]
    gpu = gpu_host.gpu_name()
    needs_gpu = any(name != "traces" for name in names)
    if not gpu and (needs_gpu or any(one.rows[0].request != START for one in benchmarks)):
        print("bench: no GPU; only 'start' and 'traces' run without one", file=sys.stderr)
        return 77
    if not arguments.build and (gpu_host.ROOT / "scripts/build").exists():
        targets = ["all", "gpu-programs"] if gpu else []
        if subprocess.call([gpu_host.ROOT / "scripts/build", *targets], stdout=sys.stderr):
            return 1

    start = time.monotonic()
    running = Workers(gpu_host.Build(arguments.build))
    results: list[Result] = []
    tables: dict[str, Table] = {}

    def save() -> None:
        """Called after each step, so that an interrupted run keeps its results so far."""
        if arguments.json:
            document = {
                "gpu": gpu,
                "results": [result.json() for result in results],
                "tables": {name: vars(table) for name, table in tables.items()},
            }
            arguments.json.write_text(json.dumps(document, indent=1) + "\n")

    if benchmarks:
        print(HEADER, flush=True)
    try:
        for benchmark in benchmarks:
            results.append(measure(benchmark, running, arguments.rounds))
            print(results[-1].markdown(), flush=True)
            save()
    finally:
        running.end(list(running.workers))

    if benchmarks:
        print(f"\n{LEGEND}\n")
    for result in results:
        if result.note:
            print(f"- {result.benchmark.name}, default: {result.note}")
    for name in names:
        try:
            tables[name] = TABLES[name](running.build)
        except WorkerError as error:
            print(f"{name}: {error}", file=sys.stderr)
            continue
        print(f"\n{tables[name].markdown}", flush=True)
        save()

    met = [verdict.met for result in results for verdict in result.verdicts()]
    met += [verdict for table in tables.values() for verdict in table.met]
    failed = sum(len(result.failures) for result in results) + len(names) - len(tables)
    outcome = f"{sum(met)} of {len(met)} targets met, {failed} rows failed"
    print(f"\n{gpu or 'No GPU'}, {time.monotonic() - start:.0f} s: {outcome}")
    return 1 if failed else 0
