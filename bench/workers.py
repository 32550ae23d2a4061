"""The processes that are timed. Starting CUDA is slow, so each starts once and waits on a pipe."""

import contextlib
import os
import select
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import gpu_host
from suite import REPORT, START, Row

SANITIZER = "compute-sanitizer"
START_TIMEOUT, TIMEOUT = 90, 20  # seconds: for a start or an exit, and for one repetition


class WorkerError(Exception):
    pass


@dataclass(frozen=True)
class Sample:
    seconds: float
    result: float | None = None


def command_line(row: Row, build: gpu_host.Build) -> list[str]:
    if "/" in row.command[0]:
        return [str(build.root / word) if "/" in word else word for word in row.command]
    return [sys.executable, str(Path(__file__).with_name("framework_worker.py")), *row.command]


def why_missing(row: Row, build: gpu_host.Build) -> str | None:
    if "/" not in row.command[0] and not gpu_host.package_directories(row.command[0]):
        return f"{row.command[0]} is not installed"
    if row.mode.sanitizer and not gpu_host.toolkit_program(SANITIZER):
        return f"{SANITIZER} is not installed"
    for word in row.command:
        if "/" in word and not (build.root / word).exists():
            return f"{word} is not built"
    return None


class Worker:
    """A program that speaks the protocol of worker.cuh."""

    def __init__(self, row: Row, build: gpu_host.Build) -> None:
        self.build = build
        self.command = command_line(row, build)
        self.directory = tempfile.TemporaryDirectory()
        self.captures = Path(self.directory.name, "captures")
        self.captures.mkdir()
        self.errors = Path(self.directory.name, "stderr")
        self.failure = ""
        if row.mode.sanitizer:
            flags = ["--tool", row.mode.sanitizer, "--log-file", f"{self.directory.name}/log"]
            self.command = [gpu_host.toolkit_program(SANITIZER) or SANITIZER, *flags, *self.command]

        self.environment = gpu_host.bare_environment() | dict(row.mode.variables)
        self.environment["PYTHONHASHSEED"] = "0"
        for torch in gpu_host.package_directories("torch"):
            self.environment["LD_LIBRARY_PATH"] += f":{torch}/lib"  # for peer-torch.so
        if row.mode.shim:
            self.environment["LD_PRELOAD"] = str(build.library)
            self.environment["GPUSHIM_OUTPUT"] = str(self.captures)
            self.environment["GPUSHIM_REPORT"] = "none"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )

    def fail(self, what: str) -> WorkerError:
        self.process.kill()
        last_lines = self.errors.read_text(errors="replace").splitlines()[-8:]
        self.failure = self.failure or "\n".join([what, *last_lines])
        return WorkerError(self.failure)

    def read(self, timeout: int) -> str:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            raise self.fail(f"no answer in {timeout} s")
        line: bytes = self.process.stdout.readline()
        if not line:
            raise self.fail(f"exited {self.process.wait()}")
        return line.decode(errors="replace").strip()

    def wait_until_ready(self) -> None:
        while self.read(START_TIMEOUT) != "ready":
            pass

    def measure(self, request: str) -> Sample:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # read() tells why
            self.process.stdin.write(f"{request}\n".encode())
        answer = self.read(TIMEOUT)
        try:
            return Sample(*map(float, answer.split()))
        except (TypeError, ValueError):
            raise self.fail(f"answered {answer!r}") from None

    def describe_hits(self) -> str:
        """The cache hits so far, which also prove that the library was loaded."""
        report = self.build.json_report(self.captures)
        totals = report["totals"]
        return f"{totals['cache_hits']} of {totals['allocations']} allocations from the cache"

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def join(self) -> None:
        try:
            self.process.wait(START_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def close(self) -> None:
        assert self.process.stdout
        self.join()
        self.process.stdout.close()
        self.directory.cleanup()


class Probe(Worker):
    """A program that runs once, to its end. The runner then times a command itself."""

    def wait_until_ready(self) -> None:
        self.stop()
        self.join()
        if self.process.returncode:
            raise self.fail(f"exited {self.process.returncode}")

    def measure(self, request: str) -> Sample:
        if self.failure:
            raise WorkerError(self.failure)
        bare = gpu_host.bare_environment()
        if request == START:
            bare.pop("LD_LIBRARY_PATH")
            shimmed = bare | {"LD_PRELOAD": str(self.build.library)}
            turns = [self.run_time(self.command, e) for e in (shimmed, bare, bare, shimmed)]
            return Sample((turns[0] + turns[3] - turns[1] - turns[2]) / 2)
        captures = list(self.captures.iterdir())
        if not captures:
            raise self.fail("left no capture")
        # What the library runs at exit. It exits 23 if there are leaks.
        capture = max(captures, key=lambda path: path.stat().st_size)
        return Sample(self.run_time([str(self.build.tool), "exit-report"], bare, capture, (0, 23)))

    def run_time(
        self,
        command: list[str],
        environment: dict[str, str],
        stdin: Path | str = os.devnull,
        statuses: tuple[int, ...] = (0,),
    ) -> float:
        with open(stdin) as source:
            start = time.perf_counter()
            status = subprocess.call(
                command, env=environment, stdin=source, stdout=subprocess.DEVNULL
            )
            seconds = time.perf_counter() - start
        if status not in statuses:
            raise self.fail(f"{' '.join(command)} exited {status}")
        return seconds


def start_worker(row: Row, build: gpu_host.Build) -> Worker:
    return (Probe if row.request in (START, REPORT) else Worker)(row, build)
