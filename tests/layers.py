#!/usr/bin/env python3
"""Checks that shim/ and report/ stay layered: a file uses only its own folder and lower ones, and
no files use each other in a circle. To use a file is to include it, or to need one of its symbols.
"""

import argparse
import ctypes
import graphlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Lowest first. A subfolder belongs to its parent.
FOLDERS = {
    "shim": "shared base pool driver record stack cache copy exit hooks check cupti entry",
    "report": "base capture symbols model policy wording format run doctor cli",
}
INCLUDE = re.compile(r'^\s*[#.]\s*include\s*["<](.+?)[">]', re.MULTILINE)
LIBC = ctypes.CDLL("libc.so.6")


def layer(file):
    return "/".join(file.parts[:2])


def includes(file):
    """Each of the project's files that `file` includes, and how it is spelt there."""
    for spelt in INCLUDE.findall((ROOT / file).read_text(errors="replace")):
        for directory in file.parent, file.parts[0], "shim":  # the compiler's order of search
            if (found := ROOT / directory / spelt).is_file():
                yield found.resolve().relative_to(ROOT), spelt
                break


def symbol_uses(files, build):
    """Yields (user, definer, symbol). Objects for link-time optimisation hold no code yet, so the
    library's symbols come from its checked build."""
    objects = {}
    for unit in json.loads((build / "compile_commands.json").read_text()):
        file = files.get((build / unit["file"]).resolve())
        if file and "-flto" not in unit["command"]:
            objects.setdefault(file, build / unit["output"])
    if not objects or not all(path.exists() for path in objects.values()):
        sys.exit("first run: scripts/build report/gpushim tests/unit/libgpushim-checked.so")
    definers, needs = {}, []
    for file, path in objects.items():
        nm = ["nm", "--extern-only", "--portability", path]
        for line in subprocess.check_output(nm, text=True).splitlines():
            symbol, kind = line.split()[:2]
            if kind in "Uvw":
                needs.append((file, symbol))
            elif not hasattr(LIBC, symbol):  # callers of getenv mean libc's, not our wrapper
                definers[symbol] = file
    return [(file, definers[symbol], symbol) for file, symbol in needs if symbol in definers]


def circles(uses):
    """Describes each circle. x.c and x.h count as one file."""
    graph = defaultdict(dict)
    for user, used, how in uses:
        if user.with_suffix("") != used.with_suffix(""):
            graph[user.with_suffix("")].setdefault(used.with_suffix(""), f"{user} {how}")
    while True:
        try:
            return graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            steps = [graph[circle[i]].pop(circle[i + 1]) for i in range(len(circle) - 1)]
            yield "a circle: " + "; ".join(steps)


def problems(half, build):
    layers = [f"{half}/{folder}" for folder in FOLDERS[half].split()]
    rank = {name: i for i, name in enumerate(dict.fromkeys(["shim/shared", *layers]))}
    paths = [p for p in (ROOT / half).rglob("*") if p.is_file() and p.name != "meson.build"]
    files = {path: path.relative_to(ROOT) for path in sorted(paths)}
    uses = []
    for file in files.values():
        if layer(file) not in layers:
            yield f"{file} is outside the known folders"
        for used, spelt in includes(file):
            uses.append((file, used, f"includes {used}"))
            if spelt != (whole := "/".join(used.parts[1:])):
                yield f'{file} must include "{spelt}" as "{whole}"'
    for file, used, symbol in symbol_uses(files, build):
        uses.append((file, used, f"needs {symbol} of {used}"))
    for file, used, how in uses:
        if layer(used) not in rank:
            yield f"{file} {how}, which is not in a folder that {half}/ may use"
        elif rank[layer(used)] > rank.get(layer(file), len(rank)):
            yield f"{file} {how}, which is in a higher folder"
    yield from circles(uses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", nargs="?", choices=FOLDERS, help="default: both")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="default: build")
    arguments = parser.parse_args()
    halves = [arguments.half] if arguments.half else FOLDERS
    found = [problem for half in halves for problem in problems(half, arguments.build)]
    sys.exit("\n".join(dict.fromkeys(found)) or None)
