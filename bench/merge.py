#!/usr/bin/env python3
"""Times `gpushim report` on the captures of a large job. It needs no GPU.

One program with the given number of sites runs on the simulated driver, and its capture is copied
once for each rank. Every site is 12 calls deep, and every tenth leaks.
"""

import argparse
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_SECONDS, MOST_MIB = 5, 1024
DEPTH = 12
PID_AND_RANK = struct.Struct("<Ii"), 40  # in struct capture_header

START = """
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(unsigned long long *, unsigned long), cuMemFree_v2(unsigned long long);
static unsigned long long block;
static void *context;
"""


def source(sites: int) -> str:
    lines = [START]
    for i in range(sites):
        free = "cuMemFree_v2(block);" if i % 10 else ""
        lines.append(f"void site{i}(void) {{ cuMemAlloc_v2(&block, {256 + i}); {free} }}")
    lines += ["void level0(void) {", *(f"site{i}();" for i in range(sites)), "}"]
    lines += [f"void level{i + 1}(void) {{ level{i}(); }}" for i in range(DEPTH - 3)]
    lines.append("int main(void) { cuInit(0); cuDevicePrimaryCtxRetain(&context, 0);")
    lines.append(f"cuCtxSetCurrent(context); level{DEPTH - 3}(); }}")
    return "\n".join(lines)


def record_job(build: Path, directory: Path, ranks: int, sites: int) -> Path:
    driver, app = build / "tests/sim/libcuda.so.1", directory / "app"
    (directory / "app.c").write_text(source(sites))
    subprocess.run(["cc", "-g", directory / "app.c", driver, "-o", app], check=True)
    subprocess.run(
        [build / "report/gpushim", "run", "--report=none", "--output", directory / "one", app],
        env=os.environ | {"LD_LIBRARY_PATH": str(driver.parent)},
        check=True,
    )
    (original,) = (directory / "one").iterdir()
    capture, job = bytearray(original.read_bytes()), directory / "job"
    job.mkdir()
    layout, offset = PID_AND_RANK
    for rank in range(ranks):
        layout.pack_into(capture, offset, 1000 + rank, rank)
        (job / f"{rank}.gpushim").write_bytes(capture)
    return job


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the largest resident size in MiB."""
    start = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=os.environ.get("BUILD_DIR", "build"))
    parser.add_argument("--ranks", type=int, default=1000)
    parser.add_argument("--sites", type=int, default=1000)
    arguments = parser.parse_args()
    build, ranks, sites = arguments.build.resolve(), arguments.ranks, arguments.sites
    if not (build / "tests/sim/libcuda.so.1").exists():
        parser.error(f"{build} has no simulated driver: run scripts/build, or give --build")

    print("| Format | Median of 5 | Memory | Target |\n|---|---:|---:|---|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        job, output = record_job(build, Path(scratch), ranks, sites), Path(scratch) / "report"
        for label in "text", "json", "json, from the saved names":
            name, _, without_binary = label.partition(",")
            if without_binary:
                (Path(scratch) / "app").unlink()
            flags = [f"--format={name}", "-o", str(output), str(job)]
            samples = [measure([f"{build}/report/gpushim", "report", *flags]) for _ in range(5)]
            seconds, mib = statistics.median(s for s, _ in samples), max(m for _, m in samples)
            met = seconds < MOST_SECONDS and mib < MOST_MIB
            missed |= not met
            target = f"under {MOST_SECONDS} s and {MOST_MIB} MiB: {'met' if met else '**missed**'}"
            print(f"| {label} | {seconds:.2f} s | {mib:.0f} MiB | {target} |")
        report = json.loads(output.read_text())
    if [site["allocations"] for site in report["sites"]] != [ranks] * sites:
        sys.exit("the merged counts are wrong")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
