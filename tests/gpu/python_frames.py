#!/usr/bin/env python3
"""Checks on a real GPU that PyTorch's and CuPy's allocations get their Python lines and ranges."""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import conclude, gpu_host, tail, usual_parser, workplace

SCRIPT = Path(__file__).resolve().with_name("python_lines.py")
# By its mark in the script: a line's function, its range, and a size that it allocates.
EXPECTED = {
    "torch": {
        "zeros": ("with_torch", None, 4 * 1_234_567),
        "forward": ("Model.forward", "forward", 4 * 32 * 1001),
        "inner": ("with_torch", "inner", 4 * 2_345_678),
        "outer": ("with_torch", "outer", 4 * 3_456_789),
    },
    "cupy": {
        "empty": ("with_cupy", None, 4 * 1_234_567),
        "product": ("square", None, 4 * 1_234_567),
        "ones": ("with_cupy", None, 4 * 2_345_678),
    },
}


def has_python(site):
    return any((frame["file"] or "").endswith(".py") for frame in site["frames"])


def problems_of(framework, sites):
    lines = SCRIPT.read_text().splitlines()
    for mark, (function, label, size) in EXPECTED[framework].items():
        number = next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
        found = {
            (head["function"], site.get("range"), site["bytes"] // site["allocations"])
            for site in sites
            for head in [site["frames"][site["headline"]]]
            if (head["file"], head["line"]) == (str(SCRIPT), number)
        }
        if (function, label, size) not in found:
            yield f"line {number} should have {function, label, size}, and has {found or 'nothing'}"


def share_of(sites):
    total = sum(site["allocations"] for site in sites)
    named = sum(site["allocations"] for site in sites if has_python(site))
    autograd = sum(
        site["allocations"]
        for site in sites
        if not has_python(site)
        and any("torch::autograd::" in (frame["function"] or "") for frame in site["frames"])
    )
    return (
        f"{named} of {total} allocations have a Python frame ({named / total:.1%}); "
        f"{autograd} of the other {total - named} are the autograd thread's"
    )


def judge(framework, build, directory, timeout):
    """Returns the summary and what is wrong."""
    flags = ["--output", directory / "captures", "-o", directory / "report.json"]
    flags.append("--no-framework-pools")
    done = subprocess.run(
        [build.tool, "check", *flags, "--", sys.executable, SCRIPT, framework],
        env=gpu_host.bare_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
    )
    (directory / "check.txt").write_text(done.stderr)
    if done.returncode not in (0, 23):
        return "", [f"it exited {done.returncode}{tail(done.stderr, 30)}"]
    report = json.loads((directory / "report.json").read_text())
    sites = [site for site in report["sites"] if site["allocations"]]
    problems = list(problems_of(framework, sites))
    if done.returncode:
        problems.append(f"it finds leaks{tail(done.stderr, 30)}")
    return share_of(sites), problems


def run_case(framework, build, directory, timeout):
    if not gpu_host.package_directories(framework):
        print(f"skip {framework:6} {sys.executable} does not have it")
        return "skip"
    directory.mkdir(parents=True)
    try:
        summary, problems = judge(framework, build, directory, timeout)
    except subprocess.TimeoutExpired:
        summary, problems = "", [f"killed after {timeout} s"]
    outcome = "FAIL" if problems else "ok"
    print("\n  ".join([f"{outcome:4} {framework:6} {summary}", *problems]), flush=True)
    return outcome


def main():
    parser = usual_parser(description=__doc__)
    parser.add_argument("--timeout", type=int, default=24, metavar="SECONDS")
    arguments = parser.parse_args()
    names = [f"python-{framework}" for framework in EXPECTED]
    with workplace(parser, arguments, names) as (build, root), ThreadPoolExecutor() as pool:

        def run(framework):
            return run_case(framework, build, root / f"python-{framework}", arguments.timeout)

        outcomes = Counter(pool.map(run, EXPECTED))
    return conclude(outcomes)


if __name__ == "__main__":
    sys.exit(main())
