#!/usr/bin/env python3
"""numba_cases.py GPUSHIM [--no-kernels]: checks that correct Numba programs pass, and leaks fail.

It uses this Python's Numba. With --no-kernels it also runs on the simulated driver.
"""

import importlib.util
import subprocess
import sys

START = """
import ctypes, numpy
from numba import cuda
def work(count):
    for _ in range(count):
        stream, event = cuda.stream(), cuda.event()
        arrays = cuda.device_array(1000), cuda.pinned_array(1000)
"""
KERNEL = """
numpy.row_stack = numpy.vstack  # NumPy 2.5 has dropped it, and numba-cuda still looks for it
@cuda.jit
def double(array):
    array[cuda.grid(1)] *= 2
mapped = cuda.mapped_array(1000)
array = cuda.to_device(numpy.ones(32))
double[1, 32](array)
assert array.copy_to_host().sum() == 64
"""
RAW = """
work(1)
ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4096))
"""
# By name: the program, and the check's exit status.
CASES = {
    "few": ("work(1)", 0),
    "many": ("work(25)", 0),
    "global": ("kept = cuda.device_array(1000), cuda.managed_array(1000), cuda.stream()", 0),
    "kernel": (KERNEL, 0),
    "raw-leak": (RAW, 23),
    "never-flushed": ("held = cuda.defer_cleanup(); held.__enter__(); work(25)", 23),
}


def main():
    if not importlib.util.find_spec("numba"):
        print(f"skip: {sys.executable} has no Numba")
        return 77
    failed = False
    for name, (program, status) in CASES.items():
        if name == "kernel" and "--no-kernels" in sys.argv:
            continue
        for flags in [], ["--no-framework-pools"]:
            command = [sys.argv[1], "check", *flags, "--", sys.executable, "-c", START + program]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            passed = done.returncode == status
            failed |= not passed
            said = done.stderr.splitlines()[-1] if passed else done.stderr
            print("ok  " if passed else "FAIL", name, *flags, said, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
