#!/usr/bin/env python3
"""cost.py BUILD: what Python frames, Julia frames and ranges cost, on the simulated driver."""

import os
import subprocess
import sys
from pathlib import Path

os.environ["BUILD"] = sys.argv[1]
sys.path.append(str(Path(__file__).resolve().parents[1] / "process"))

from harness import SIM, TOOL
from interpreters import CALLERS, PARTS, find_julia, find_python

PYTHON = """
import ctypes, sys, time
native = ctypes.CDLL(sys.argv[1])
native.best_time.restype = ctypes.c_double
native.start()
def nested(depth):
    return nested(depth - 1) if depth > 2 else native.best_time(native.pair, 500)
print(round(native.best_time(native.pair, 500)), round(nested(10)), round(nested(30)))
def once(code):
    start = time.perf_counter()
    exec(code)
    return time.perf_counter() - start
print(round(1e6 * sorted(once(compile("native.pair()", str(i), "exec")) for i in range(99))[49]))
"""
JULIA = """
const native = ARGS[1]
Libc.Libdl.dlopen(native, Libc.Libdl.RTLD_NOW)
ccall((:start, native), Cvoid, ())
pair() = ccall((:pair, native), Cvoid, ())
function once()
    fresh = eval(:(() -> (pair(); nothing)))
    Base.invokelatest(precompile, fresh, ())
    round(Int, 1e6 * @elapsed Base.invokelatest(fresh))
end
first = once()
known() = ccall((:best_time, native), Cdouble, (Ptr{Cvoid}, Cint), @cfunction(pair, Cvoid, ()), 500)
println(round(Int, known()), " ", first, " ", sort([once() for _ in 1:21])[11])
"""


def figures(*command, shimmed=True):
    prefix = [TOOL, "run", "--fast", "--report=none", "--"] if shimmed else []
    env = os.environ | {"LD_LIBRARY_PATH": str(SIM)}
    return subprocess.check_output([*prefix, *command], env=env, text=True).split()


if (PARTS / "ranges").exists():
    plain, inside, push = figures(PARTS / "ranges", "cost")
    bare = figures(PARTS / "ranges", "cost", shimmed=False)[2]
    print(f"C: pair {plain} ns, in a range {inside} ns; push and pop {push} ns, bare {bare} ns")
for version in "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15":
    if python := find_python(version):
        *known, new = figures(python, "-c", PYTHON, CALLERS)
        pairs = ", ".join(known)
        print(f"Python {version}: pair under 1, 10, 30 frames {pairs} ns; new site {new} us")
if julia := find_julia():
    known, first, new = figures(julia, "--startup-file=no", "-e", JULIA, CALLERS)
    print(f"Julia: pair {known} ns; first site {first} us, new site {new} us")
