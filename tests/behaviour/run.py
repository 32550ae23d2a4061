#!/usr/bin/env python3
"""Runs each behaviour test in a fresh process, on one driver, with or without the library."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "kit"))
import ways

PROGRAM = "tests/behaviour/behaviour"

# The cases leave their streams and modules to the process's end.
MEMORY = "device", "pinned", "managed", "async", "vmm", "array"

# A case with one of these names its driver, or is about copies, which do not depend on that.
ONCE = {"SIM_VERSION", "GPUSHIM_COPY_THREADS"}


def line_of(frames):
    return next(f["line"] for f in frames if "behaviour/" in (f["file"] or ""))


def facts(report, text, output, old):
    """The names that a test's expect_report can use."""
    (process,) = report["processes"]
    leaks = Counter()
    for site in report["sites"]:
        if site["leaked_blocks"] and site["kind"] in MEMORY:
            leaks[line_of(site["frames"])] += site["leaked_bytes"]
    sites = {site["id"]: site for site in report["sites"]}
    return {
        **process,
        **report["totals"],
        "old": old,
        "passed": report["gate"]["passed"],
        "findings": report.get("findings", []),
        "text": text,
        "output": output,
        "leaks": dict(leaks),
        "reclaimed": sum(s["reclaimed_blocks"] for s in report["sites"] if s["kind"] in MEMORY),
        "kinds": {(k["kind"], k["device"]): k["allocations"] for k in report["kinds"]},
        "kernels": {kernel["name"]: kernel["launches"] for kernel in report["kernels"]},
        "bad_frees": [
            (bad["misuse"], line_of(bad["frames"]), line_of(sites[bad["site"]]["frames"]))
            for bad in report["bad_frees"]
        ],
    }


def check(way, timeout, name, variant, variables):
    """Returns what went wrong, if anything."""
    with tempfile.TemporaryDirectory() as captures:
        environment = way.environment(GPUSHIM_OUTPUT=captures, GPUSHIM_REPORT="none", **variables)
        done = ways.run([way.build.root / PROGRAM, name, str(variant)], environment, timeout)
        if done.returncode:
            return f"exited {done.returncode}: {done.stderr}"
        if not way.shim:
            return ""
        report = way.build.json_report(captures)
        lines = done.stdout.splitlines()
        claims = [line.removeprefix("expect ") for line in lines if line.startswith("expect ")]
        text = way.build.report(captures) if any("in text" in c for c in claims) else ""
    output = [line for line in lines if not line.startswith("expect ")]
    names = facts(report, text, output, "SIM_VERSION" in variables)
    false = [claim for claim in claims if not eval(claim, dict(names))]
    false += report["incomplete_reasons"]
    return f"{false} in {names}" if false else ""


def cases(way, patterns, alone):
    """Yields (name, variant, variables): with `alone`, those that need the GPU to themselves, and
    otherwise the rest. On the simulated driver a case also runs as on CUDA 12.2, which has no
    context-wide events."""
    listing = subprocess.check_output([way.build.root / PROGRAM], env=way.environment(), text=True)
    for name, *words in map(str.split, listing.splitlines()):
        variants, simulated, shimmed, wants_gpu = map(int, words[:4])
        if (simulated and way.real) or (shimmed and not way.shim):
            continue
        if alone != bool(wants_gpu and way.real) or not any(fnmatch(name, p) for p in patterns):
            continue
        variables = dict(assignment.split("=") for assignment in words[4:])
        for variant in range(variants or 1):
            yield name, variant, variables
            if way.twice and not shimmed and not ONCE & variables.keys():
                yield name, variant, variables | {"SIM_VERSION": "12020"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="TEST")
    parser.add_argument("--shim", action="store_true", help="preload the library")
    parser.add_argument("--timeout", type=int, default=50, metavar="SECONDS", help="for a case")
    parser.add_argument("--once", action="store_true", help="do not repeat cases on CUDA 12.2")
    arguments = ways.parse(parser)
    way = ways.Way(arguments, arguments.shim)
    way.twice = way.shim and not way.real and not arguments.once
    # The idle tests mostly sleep, so start them first and run the rest meanwhile.
    chosen = sorted(cases(way, arguments.patterns, False), key=lambda case: "idle" not in case[0])
    alone = list(cases(way, arguments.patterns, True))

    def run(case):
        problem = check(way, arguments.timeout, *case)
        if problem:
            print("FAIL", *case, problem, flush=True)
        return problem

    with ThreadPoolExecutor(8) as pool:
        problems = list(pool.map(run, chosen))
    problems += map(run, alone)
    print(f"{problems.count('')} of {len(problems)} cases passed")
    return any(problems) or not problems


if __name__ == "__main__":
    sys.exit(main())
