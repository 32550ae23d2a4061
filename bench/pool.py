"""Tables on the pool: its cost with many blocks, sites and stacks, and how it does on traces."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import gpu_host
from suite import BARE, DEFAULT, FAST, Mode
from workers import START_TIMEOUT, WorkerError

MOST_GROWTH = 1.5
MOST_BYTES = {"block": 200, "site": 1024}
GROWTH = {
    "newest": "10,000 to 100,000 blocks, freeing the newest",
    "scattered": "10,000 to 100,000 blocks, freeing each in turn",
    "sites": "1,000 to 10,000 sites, each in turn",
}
MOST_STACK_MICROSECONDS = 10
STACKS = {
    "known": "60 frames, known",
    "new": "60 frames, new each time",
    "second_time": "each of those a second time",
    "varying_3": "3 frames of varying size",
    "varying_60": "60 frames of varying size",
}


@dataclass(frozen=True)
class Table:
    markdown: str
    met: list[bool]  # whether each target is met


def output_of(command: list[Path], **variables: str) -> str:
    environment = gpu_host.bare_environment() | variables
    try:
        done = subprocess.run(
            command,
            env=environment,
            capture_output=True,
            text=True,
            timeout=START_TIMEOUT,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise WorkerError(str(error)) from None
    if done.returncode:
        raise WorkerError(f"{command[0].name} exited {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def figures_of(program: str, build: gpu_host.Build, mode: Mode) -> dict[str, list[float]]:
    preload = {"LD_PRELOAD": str(build.library), "GPUSHIM_REPORT": "none"} if mode.shim else {}
    output = output_of([build.root / "bench" / program], **preload, **dict(mode.variables))
    return {name: list(map(float, rest)) for name, *rest in map(str.split, output.splitlines())}


def growth(build: gpu_host.Build) -> Table:
    """The library's memory is the difference between a run with it and a run without."""
    figures = {mode: figures_of("scaling", build, mode) for mode in (BARE, DEFAULT, FAST)}
    rows = []
    for name, what in GROWTH.items():
        for mode in (DEFAULT, FAST):
            before, after = figures[mode][name]
            ratio = after / before
            cells = f"{what} | {mode.name} | {before:.0f} ns | {after:.0f} ns | {ratio:.2f}"
            rows.append((f"{cells} | under {MOST_GROWTH}", ratio < MOST_GROWTH))
    for unit, most in MOST_BYTES.items():
        ours = figures[FAST][unit][0] - figures[BARE][unit][0]
        cells = f"memory for a {unit} | {FAST.name} | | | {ours:.0f} B"
        rows.append((f"{cells} | at most {most} B", ours <= most))
    lines = ["| Growth | Mode | Before | After | Result | Target |", "|---|---|--:|--:|--:|---|"]
    lines += [f"| {cells}: {'met' if met else '**missed**'} |" for cells, met in rows]
    return Table("\n".join(lines), [met for _, met in rows])


def stacks(build: gpu_host.Build) -> Table:
    figures = figures_of("stacks", build, DEFAULT)
    lines = ["| Stack | An allocation and its free | Target |", "|---|--:|---|"]
    met = []
    for name, what in STACKS.items():
        microseconds = figures[name][0] / 1000
        met.append(microseconds < MOST_STACK_MICROSECONDS)
        verdict = f"under {MOST_STACK_MICROSECONDS} µs: {'met' if met[-1] else '**missed**'}"
        lines.append(f"| {what} | {microseconds:.2f} µs | {verdict} |")
    return Table("\n".join(lines), met)


def traces(build: gpu_host.Build) -> Table:
    files = sorted(Path(__file__).with_name("traces").glob("*.trace"))
    lines = output_of([build.root / "bench/replay", *files]).splitlines()
    return Table("\n".join(lines), [line.endswith("| met |") for line in lines[2:]])


TABLES = {"growth": growth, "stacks": stacks, "traces": traces}
