#!/usr/bin/env python3
"""Times every report of a program that leaks at very many sites, and its HTML page in headless
Chromium. It needs no GPU.

The program runs on the simulated driver. It reaches one allocation by a different path each time,
so each site has a stack of its own, 45 calls deep.
"""

import argparse
import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

from chromium import Chromium

MOST_SECONDS, MOST_MB = 30, 1000
MOST_SARIF_MB = 10  # gzipped, at GitHub
MOST_PAGE_SECONDS = 2
RUNS = 5
FORMATS = ["text", "json", "html", "sarif", "junit", "folded", "pprof", "perfetto", "prometheus"]

SOURCE = """
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(unsigned long long *, unsigned long);
void leak(void) { unsigned long long block; cuMemAlloc_v2(&block, 256); }
void walk(int depth, long path);
void left(int depth, long path) { walk(depth, path); }
void right(int depth, long path) { walk(depth, path); }
void walk(int depth, long path) {
    if (!depth) leak();
    else if (path & 1) left(depth - 1, path >> 1);
    else right(depth - 1, path >> 1);
}
int main(void) {
    void *context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    for (long path = 0; path < SITES; path++) walk(20, path);
}
"""

TYPE = "{{ const e = document.querySelector('{} [type=search]'); e.value = '{}';"
TYPE += "e.dispatchEvent(new Event('input')) }}"
ACTIONS = {
    "Change the flame graph's measure": "document.querySelectorAll('[name=Measure]')[1].click()",
    "Search the flame graph": TYPE.format("#flame", "left"),
    "Sort the sites by name": "document.querySelector('#sites th button').click()",
    "Filter the sites": TYPE.format("#sites", "left"),
}


def seconds_to_paint(browser: Chromium, action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    browser.wait_for_paint()
    return time.monotonic() - start


def visit(page: Path) -> dict[str, float]:
    """In a new browser, so that nothing is cached."""
    with closing(Chromium()) as browser:
        times = {"Open": seconds_to_paint(browser, partial(browser.open, page))}
        if not browser.evaluate(
            "['.box', '#sites .opener'].every((s) => document.querySelector(s))"
        ):
            sys.exit("the page does not show the sites")
        for name, script in ACTIONS.items():
            times[name] = seconds_to_paint(browser, partial(browser.evaluate, script))
        if browser.errors():
            sys.exit(f"the page failed: {browser.errors()}")
    return times


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def measure(tool: Path, name: str, words: list[str], status: int = 0) -> bool:
    """Prints a row, with the size of the file that `-o` names. The CPU time of `check` includes
    that of the program."""
    start = time.monotonic()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([tool, *words], stdout=log, stderr=log)
        _, ended, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(ended)
        if child.returncode != status:
            log.seek(0)
            sys.exit(f"{name} exited with {child.returncode}: {log.read(2000).decode()}")
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    memory = usage.ru_maxrss * 1024 / 1e6
    size = f"{os.path.getsize(words[words.index('-o') + 1]) / 1e6:.1f} MB" if "-o" in words else ""
    met = cpu < MOST_SECONDS and memory < MOST_MB
    row = f"{name} | {cpu:.1f} s | {seconds:.1f} s | {memory:.0f} MB | {size} | {verdict(met)}"
    print(f"| {row} |", flush=True)
    return met


def time_commands(tool: Path) -> bool:
    limits = f"Under {MOST_SECONDS} s of CPU and {MOST_MB} MB"
    print(f"| Command | CPU | Elapsed | Memory | File | {limits} |\n|---|--:|--:|--:|--:|---|")
    run = partial(measure, tool)
    met = [run("check", ["check", "--output=job", "./app"], 23)]
    met += [run(name, ["report", f"--format={name}", "-o", name, "job"]) for name in FORMATS]
    met.append(run("text --all", ["report", "--all", "-o", "all", "job"]))
    met.append(run("--write-baseline", ["report", "--write-baseline=known", "job"]))
    met.append(run("check --baseline", ["check", "--baseline=known", "./app"]))
    met.append(run("JSON as a baseline", ["report", "--baseline=json", "job"]))
    met.append(run("diff of captures", ["diff", "job", "job"]))
    met.append(run("diff with JSON", ["diff", "json", "job"]))
    size = len(gzip.compress(Path("sarif").read_bytes(), 6)) / 1e6
    print(f"\nSARIF has {size:.1f} MB gzipped, of {MOST_SARIF_MB}: {verdict(size < MOST_SARIF_MB)}")
    return all(met) and size < MOST_SARIF_MB


def time_page(page: Path) -> bool:
    visits = [visit(page) for _ in range(RUNS)]
    print(f"\n| Until painted | Median of {RUNS} | Slowest |\n|---|---:|---:|")
    for name in visits[0]:
        samples = [times[name] for times in visits]
        print(f"| {name} | {statistics.median(samples):.2f} s | {max(samples):.2f} s |")
    met = statistics.median(times["Open"] for times in visits) < MOST_PAGE_SECONDS
    print(f"\nOpens in under {MOST_PAGE_SECONDS} s: {verdict(met)}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=os.environ.get("BUILD_DIR", "build"))
    parser.add_argument("--sites", type=int, default=100_000)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    driver = build / "tests/sim/libcuda.so.1"
    if not driver.exists():
        parser.error(f"{build} has no simulated driver: run scripts/build, or give --build")

    os.environ["LD_LIBRARY_PATH"] = str(driver.parent)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("app.c").write_text(SOURCE)
        sites = f"-DSITES={arguments.sites}"
        subprocess.run(["cc", "-g", sites, "app.c", driver, "-o", "app"], check=True)
        met = time_commands(build / "report/gpushim")
        met &= time_page(Path("html").rename("page.html").resolve())
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
