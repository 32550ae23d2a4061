"""The pool's own figures. Each comes from one program, so there are no turns to take."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import gpu_host
from suite import FAST
from workers import START_TIMEOUT, WorkerError

MOST_GROWTH = 1.5
MOST_BYTES = {"block": 200, "site": 1024}

GROWTH = re.compile(r"^(.*?) +(\d+ ns), then +(\d+ ns): ([\d.]+) times$", re.MULTILINE)
MEMORY = re.compile(r"^memory: (-?\d+) bytes a (\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Table:
    markdown: str
    met: list[bool]  # for each of its targets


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


def growth(build: gpu_host.Build) -> Table:
    """The library's memory is what a run under it needs more than one without."""
    program = [build.root / "bench/scaling"]
    bare = {unit: int(size) for size, unit in MEMORY.findall(output_of(program))}
    shimmed = output_of(
        program, LD_PRELOAD=str(build.library), GPUSHIM_REPORT="none", **dict(FAST.variables)
    )
    rows = [
        (f"{what} | {before} | {after} | {ratio} | under {MOST_GROWTH}", float(ratio) < MOST_GROWTH)
        for what, before, after, ratio in GROWTH.findall(shimmed)
    ]
    for size, unit in MEMORY.findall(shimmed):
        ours, most = int(size) - bare[unit], MOST_BYTES[unit]
        rows.append((f"memory for a {unit} | | | {ours} B | at most {most} B", ours <= most))
    lines = ["| Growth | Before | After | Result | Target |", "|---|--:|--:|--:|---|"]
    lines += [f"| {cells}: {'met' if met else '**missed**'} |" for cells, met in rows]
    return Table("\n".join(lines), [met for _, met in rows])


def traces(build: gpu_host.Build) -> Table:
    files = sorted(Path(__file__).with_name("traces").glob("*.trace"))
    lines = output_of([build.root / "bench/replay", *files]).splitlines()
    return Table("\n".join(lines), [line.endswith("| met |") for line in lines[2:]])


TABLES = {"growth": growth, "traces": traces}
