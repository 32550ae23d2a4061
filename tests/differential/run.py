#!/usr/bin/env python3
"""Runs random programs with and without the library, and compares all that they observe."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "kit"))
import ways

BATCH = 10  # as in random.c


def observe(way, first, captures):
    command = [way.build.root / "tests/differential/random", str(first), str(BATCH), *way.flags]
    done = ways.run(command, way.environment(GPUSHIM_REPORT="none", GPUSHIM_OUTPUT=captures))
    if done.returncode:
        return [*done.stdout.splitlines(), f"exited {done.returncode}: {done.stderr}"], False
    return done.stdout.splitlines(), True


def compare(bare, shimmed, first, captures):
    """Returns a line for each program that differs."""
    expected, sound = observe(bare, first, captures)
    if not sound or len(expected) != BATCH:
        raise SystemExit(f"seeds from {first} fail without the library: {expected[-1]}")
    found, _ = observe(shimmed, first, captures)
    differences = []
    for wanted, line in zip_longest(expected, found, fillvalue=""):
        pairs = [pair for pair in zip_longest(wanted.split(), line.split()) if pair[0] != pair[1]]
        if pairs:
            detail = line if line.startswith("exited") else "{} became {}".format(*pairs[0])
            differences.append(f"{wanted.partition(':')[0]}: {detail}")
    return differences


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N")
    parser.add_argument("--planted", action="store_true", help="the library has a bug: find it")
    parser.add_argument(
        "--check", choices=["guard", "digest"], help="run with this check, which must find no bug"
    )
    parser.add_argument("--barrier", action="store_true", help="with GPUSHIM_WAIT=never")
    arguments = ways.parse(parser)
    bare, shimmed = ways.Way(arguments, shim=False), ways.Way(arguments, shim=True)
    shimmed.base["GPUSHIM_CHECK"] = arguments.check or "none"
    shimmed.base["GPUSHIM_WAIT"] = "never" if arguments.barrier else "auto"
    shimmed.base["GPUSHIM_COPY_THREADS"] = "3"
    bare.flags = shimmed.flags = ["barrier"] * arguments.barrier
    firsts = range(arguments.first_seed, arguments.first_seed + arguments.programs, BATCH)
    with tempfile.TemporaryDirectory() as captures:
        with ThreadPoolExecutor(min(os.cpu_count(), 8)) as pool:
            batches = pool.map(lambda first: compare(bare, shimmed, first, captures), firsts)
            differences = [line for batch in batches for line in batch]
        print(f"{len(differences)} of {len(firsts) * BATCH} programs differ")
        print(*differences[: 1 if arguments.planted else 10], sep="\n")
        if arguments.planted:
            return not differences
        report = shimmed.build.json_report(captures)

    # Equal results prove little unless blocks were really reused.
    paths = {k: sum(p[k] for p in report["processes"]) for k in ("barrier_frees", "waited_frees")}
    print(f"{paths}, {report['totals']['cache_hits']} cache hits", *report["incomplete_reasons"])
    taken = paths["barrier_frees" if arguments.barrier else "waited_frees"]
    untested = not taken or not (report["totals"]["cache_hits"] or arguments.check)
    staged = report["totals"]["staged_downloads"]
    print(f"{staged} staged downloads")
    untested |= not staged and arguments.programs >= 100
    findings = report["findings"] if arguments.check else []
    # The programs make bad copies on purpose.
    findings = [one for one in findings if not one["type"].startswith("copy-")]
    print(*findings, sep="\n")
    return bool(differences or findings) or untested or not report["complete"]


if __name__ == "__main__":
    sys.exit(main())
