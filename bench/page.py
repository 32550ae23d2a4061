#!/usr/bin/env python3
"""Times the HTML report of a program with many sites, in headless Chromium. It needs no GPU.

The program is that of merge.py: every site is 12 calls deep and has a source line of its own.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "scripts"))

from chromium import Chromium
from merge import measure, record_job

MOST_SECONDS = 2
RUNS = 5
TYPE = "{{ const e = document.querySelector('{} [type=search]'); e.value = '{}';"
TYPE += "e.dispatchEvent(new Event('input')) }}"
ACTIONS = {
    "Change the flame graph's measure": "document.querySelectorAll('[name=Measure]')[1].click()",
    "Search the flame graph": TYPE.format("#flame", "site77"),
    "Sort the sites by name": "document.querySelector('#sites th button').click()",
    "Filter the sites": TYPE.format("#sites", "site77"),
}


def seconds_to_paint(browser: Chromium, action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    browser.wait_for_paint()
    return time.monotonic() - start


def visit(page: Path, sites: int) -> dict[str, float]:
    """In a new browser, so that nothing is cached."""
    with closing(Chromium()) as browser:
        times = {"Open": seconds_to_paint(browser, partial(browser.open, page))}
        shown = browser.evaluate("document.querySelector('#sites [role=status]').textContent")
        if not shown.startswith(f"{sites:,} site") or not browser.evaluate(
            "document.querySelectorAll('.box').length"
        ):
            sys.exit("the page does not show the sites")
        for name, script in ACTIONS.items():
            times[name] = seconds_to_paint(browser, partial(browser.evaluate, script))
        if browser.errors():
            sys.exit(f"the page failed: {browser.errors()}")
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=os.environ.get("BUILD_DIR", "build"))
    parser.add_argument("--sites", type=int, default=10_000)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if not (build / "tests/sim/libcuda.so.1").exists():
        parser.error(f"{build} has no simulated driver: run scripts/build, or give --build")

    with tempfile.TemporaryDirectory() as scratch:
        job, page = record_job(build, Path(scratch), 1, arguments.sites), Path(scratch) / "a.html"
        seconds, mib = measure([f"{build}/report/gpushim", "report", "-o", str(page), str(job)])
        print(f"Wrote {page.stat().st_size / 2**20:.1f} MiB in {seconds:.1f} s, in {mib:.0f} MiB\n")
        visits = [visit(page, arguments.sites) for _ in range(RUNS)]

    print(f"| Until painted | Median of {RUNS} | Slowest |\n|---|---:|---:|")
    for name in visits[0]:
        samples = [times[name] for times in visits]
        print(f"| {name} | {statistics.median(samples):.2f} s | {max(samples):.2f} s |")
    met = statistics.median(times["Open"] for times in visits) < MOST_SECONDS
    print(f"\nOpens in under {MOST_SECONDS} s: {'met' if met else '**missed**'}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
