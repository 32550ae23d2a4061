"""Finds the interpreters, and reads the sites of what they ran."""

import os
import shutil
import sys
import unittest
from pathlib import Path

from harness import BUILD

HERE = Path(__file__).resolve().parent
PARTS = BUILD / "tests/languages"
CALLERS = PARTS / "libcallers.so"
FETCHED = HERE.parents[1] / ".deps"
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"


def find_python(version):
    name = f"python{version}"
    places = [FETCHED / name, *sorted(PYENV.glob(f"{version}.*")), Path(sys.prefix), Path("/usr")]
    return next((place / "bin" / name for place in places if (place / "bin" / name).exists()), None)


def find_julia():
    return shutil.which("julia", path=FETCHED / "julia/bin") or shutil.which("julia")


def marked(path, mark):
    """The number of the line that ends with this comment."""
    lines = path.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith((f"# {mark}", f"// {mark}")))
    return number


def by_size(report):
    sites = {site["bytes"] // site["allocations"]: site for site in report["sites"]}
    assert len(sites) == len(report["sites"]), "a call was split into two sites"
    return sites


def place(frame):
    return [frame["function"], frame["file"], frame["line"]]


def headline(site):
    return place(site["frames"][site["headline"]])


def main():
    """Exits 77 if every test was skipped."""
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(77 if len(result.skipped) == result.testsRun else not result.wasSuccessful())
