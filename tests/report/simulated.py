"""Small programs on the simulated driver, run under the real library."""

import os
import shlex
from pathlib import Path

from captures import TOOL
from programs import ProgramTest

BUILD = Path(TOOL).resolve().parents[1]
LIBRARY = str(BUILD / "shim/libgpushim.so")

PRELUDE = """#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
typedef unsigned long long block;
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(block *, size_t), cuMemFree_v2(block);
static void start(void) {
    void *context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) exit(99);
}
#define TAKE(size) ({ block b; if (cuMemAlloc_v2(&b, size)) exit(98); b; })
#define GIVE cuMemFree_v2
#line 1
"""


class SimulatedTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.temporary = self.directory / "tmp"
        self.temporary.mkdir()
        self.environment = {
            "TMPDIR": str(self.temporary),
            "LD_LIBRARY_PATH": str(BUILD / "tests/sim"),
        }

    def tearDown(self):
        self.assertEqual(os.listdir(self.temporary), [])

    def compile(self, source, flags="-g"):
        driver = shlex.quote(str(BUILD / "tests/sim/libcuda.so.1"))
        self.shell(f"gcc {flags} {self.write('app.c', PRELUDE + source)} {driver} -o app")

    def tool(self, *arguments, env=None, **more):
        return super().tool(*arguments, env=self.environment | (env or {}), **more)

    def check(self, line, **more):
        """Returns the verdict."""
        last = self.tool("check", *shlex.split(line), **more).stderr.splitlines()[-1]
        return last.removeprefix("gpushim: ")
