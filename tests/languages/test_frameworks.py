"""Numba's queue of frees and pools that stay on, with stand-ins that have the frameworks' names."""

import json
import sys

from harness import TOOL, ProcessTest
from interpreters import CALLERS, main

NO_POOLS = "--no-framework-pools"
NUMBA = """
import atexit, ctypes, os, sys
cuda = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL(sys.argv[1]).start()
room, queue = int(os.environ.get("NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT", 10)), []
def cuMemAlloc():
    block = ctypes.c_uint64()
    cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1024))
    return block
def _attempt_allocation():
    return cuMemAlloc()
def release(block):
    queue.append(block)
    while len(queue) > room:
        cuda.cuMemFree_v2(queue.pop())
def array():
    atexit.register(release, _attempt_allocation())
"""
XLA = """
#include <cstddef>
extern "C" int cuMemAlloc_v2(void **, size_t);
namespace tsl { struct BFCAllocator { static void Extend() { void *p; cuMemAlloc_v2(&p, 1); } }; }
extern "C" void array() { tsl::BFCAllocator::Extend(); }
"""


class Frameworks(ProcessTest):
    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def python(self, text):
        return sys.executable, "-B", self.write("app.py", text), CALLERS

    def numba(self, text):
        self.write("numba/cuda/cudadrv/driver.py", NUMBA)
        return self.python(f"from numba.cuda.cudadrv.driver import *\n{text}")

    def check(self, *arguments, status=0):
        return self.bare(TOOL, "check", *arguments, status=status).stderr

    def test_numbas_queue_is_no_leak(self):
        command = self.numba("for _ in range(10): array()")
        self.assertIn("no leaks (Numba keeps 10.0 KiB until exit", self.shimmed(*command).stderr)
        self.check(*command)
        self.assertIn("no leaks in 10 allocations", self.check(NO_POOLS, *command))

    def test_what_cannot_be_in_numbas_queue_is_a_leak(self):
        lose = "from numba.cuda.cudadrv.driver import _attempt_allocation as lose\n"
        self.check(*self.numba("array(); cuMemAlloc()"), status=23)
        self.check(*self.numba("def create_stream(): cuMemAlloc()\ncreate_stream()"), status=23)
        self.check(*self.numba(lose + "for _ in range(11): lose()"), status=23)
        self.check(NO_POOLS, *self.numba(lose + "lose()"), status=23)

    def test_jax_gets_an_allocator_that_is_no_pool(self):
        command = self.python("import jaxlib, os; print(os.getenv('XLA_PYTHON_CLIENT_ALLOCATOR'))")
        allocators = {"0.10.0": "platform", "0.10.1": "cuda_async", "0.10.2": "cuda_async"}
        for version, allocator in allocators.items():
            self.write("jaxlib/__init__.py", f"__version__ = '{version}'")
            self.assertEqual(self.bare(TOOL, "run", NO_POOLS, *command).stdout, f"{allocator}\n")

    def test_a_flag_that_was_given_is_not_recommended(self):
        self.bare("g++", "-shared", "-fPIC", self.write("xla.cpp", XLA), "-o", "libxla.so")
        command = self.python(
            "from ctypes import *; import sys\n"
            "CDLL(sys.argv[1], RTLD_GLOBAL).start(); CDLL('./libxla.so').array()"
        )
        for name, flags in ("on", []), ("off", [NO_POOLS]):
            self.check("--output", name, *flags, *command)
            later = json.dumps(self.report(name)["notes"])
            self.assertEqual(NO_POOLS in later, not flags, later)
            self.assertEqual("could not be turned off" in later, bool(flags), later)


if __name__ == "__main__":
    main()
