"""Blocks inside other pools: gpushim.h, CuPy's hook, and what the report makes of them."""

import json
import re
import shlex
import shutil
import sys
import unittest

from captures import HERE
from programs import headline, marked_line
from simulated import BUILD, SimulatedTest

MIB = 1 << 20
SOURCE = HERE.parents[1]
INCLUDE = shlex.quote(f"-I{SOURCE}/include")
DRIVER = shlex.quote(str(BUILD / "tests/sim/libcuda.so.1"))

USER = """#include <gpushim.h>
int use(void) __asm__("use");
int use(void) {
    static char block[2];
    gpushim_test_begin("a test");
    gpushim_allocated("mine", block, 3, 0); // first
    gpushim_allocated("mine", block + 1, 5, 0); // second
    gpushim_freed("mine", block);
    gpushim_test_end();
    return 0;
}
"""

# The built-in rules know PyTorch's pool by these names. With an argument it reports its blocks.
FRAMEWORK = """#include <gpushim.h>
#include <stdlib.h>
extern "C" int cuInit(int), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *),
    cuMemAlloc_v2(char **, size_t);
namespace c10::cuda::Native { struct DeviceCachingAllocator {
    static char *malloc(size_t mib, bool reports) {
        char *block;
        if (cuMemAlloc_v2(&block, (mib + 1) << 20)) exit(1);
        if (reports) gpushim_allocated("PyTorch", block, mib << 20, 0);
        return block;
    }
}; }
#define TENSOR(mib) c10::cuda::Native::DeviceCachingAllocator::malloc(mib, count > 1)
int main(int count, char **words) {
    void *context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    TENSOR(3), TENSOR(5); // pair
    TENSOR(20); // large
    if (count > 2) TENSOR(atoi(words[2])); // last
}
"""


class PoolTest(SimulatedTest):
    def record(self, *command, name="r.json", **more):
        self.printed = self.tool("check", "--allow-empty", "-o", name, "--", *command, **more)
        return json.loads((self.directory / name).read_text())

    def by_line(self, report):
        pooled = [site for site in report["sites"] if site["kind"] == "pooled"]
        return {headline(s)["line"]: (s["pool"], s["allocations"], s["live_bytes"]) for s in pooled}


class HeaderTest(PoolTest):
    def test_every_way_to_build(self):
        strict = f"-g -O2 -Wall -Wextra -Wpedantic -Werror {INCLUDE}"
        ways = [
            f"{compiler} {strict} {model}"
            for compiler in ("gcc -std=c89", "clang -std=c11", "g++ -xc++", "clang++ -xc++")
            for model in ("-fPIE", "-fno-pie", "-fPIC")
        ] + [f"nvcc -x cu -g -Xcompiler=-fPIC {INCLUDE}"]
        self.write("user.c", re.sub("//.*", "", USER))
        expected = {
            marked_line(USER, "first"): ("mine", 1, 0),
            marked_line(USER, "second"): ("mine", 1, 5),
        }
        for way in filter(lambda way: shutil.which(way.split()[0]), ways):
            with self.subTest(way):
                self.shell(f"{way} -c user.c")
                link = "-no-pie user.o" if "-fno-pie" in way else "user.o"
                if "-fPIC" in way:
                    self.shell(f"{way.split()[0]} -shared user.o -o user.so")
                    link = "-Wl,--no-as-needed ./user.so"
                self.compile("int use(void); int main(void) { start(); return use(); }", link)
                self.assertEqual(self.by_line(self.record("./app")), expected)
                self.shell(f"env LD_LIBRARY_PATH={shlex.quote(str(BUILD / 'tests/sim'))} ./app")

    def test_example(self):
        report = self.record(str(BUILD / "tests/report/own-pool"))
        pooled = [site for site in report["sites"] if site["pool"] == "Server"]
        self.assertEqual(
            sorted((s["allocations"], s["live_blocks"], s["bytes_at_peak"]) for s in pooled),
            [(30, 30, 30 * MIB), (300, 0, MIB)],
        )
        self.assertFalse(any(site["churns"] or site["leaked_blocks"] for site in pooled))
        totals = report["totals"]
        self.assertEqual((totals["allocations"], totals["peak_live_bytes"]), (1, 32 * MIB))


class FrameworkTest(PoolTest):
    def setUp(self):
        super().setUp()
        self.shell(f"g++ -g -std=c++17 {INCLUDE} {self.write('t.cpp', FRAMEWORK)} {DRIVER} -o app")

    def test_open_pool_names_the_lines(self):
        report = self.record("./app", "reports")
        self.assertEqual(report["totals"]["live_bytes"], 31 * MIB)
        self.assertEqual(report["processes"][0]["peak_pooled_bytes"], 28 * MIB)
        self.assertEqual(report["notes"], [])
        text = self.printed.stderr
        self.assertRegex(text, r" 3 +31.0 MiB .* PyTorch's pool itself\n")
        self.assertRegex(
            text, rf"20.0 MiB +71.4% +main at t.cpp:{marked_line(FRAMEWORK, 'large')} "
        )
        self.assertIn("check passed: no leaks", text)

    def test_closed_pool_blames_no_line(self):
        self.record("./app", name="r.json")
        self.assertNotIn("t.cpp", self.printed.stderr)
        self.assertIn("the arrays inside were not checked", self.printed.stderr)
        self.tool("run", "-o", "r.folded", "--", "./app")
        self.assertNotIn("t.cpp", (self.directory / "r.folded").read_text())

    def test_one_process_does_not_vouch_for_another(self):
        self.record("sh", "-c", "./app reports && ./app")
        self.assertIn("the arrays inside were not checked", self.printed.stderr)

    def test_diff_shows_live_bytes(self):
        self.record("./app", "reports", "1", name="old.json")
        self.record("./app", "reports", "9", name="new.json")
        diff = json.loads(self.tool("diff", "--format=json", "old.json", "new.json").stdout)
        self.assertEqual(diff["new"]["live_bytes"] - diff["old"]["live_bytes"], 8 * MIB)
        self.assertEqual(
            sorted((c["kind"], c["new"]["place"], c["new"]["live_bytes"]) for c in diff["changes"]),
            [
                ("device", "", 41 * MIB),
                ("pooled", f"t.cpp:{marked_line(FRAMEWORK, 'last')}", 9 * MIB),
            ],
        )

    def test_out_of_memory_lists_the_lines(self):
        report = self.record("./app", "reports", "5000", status=1)
        failure = report["processes"][0]["out_of_memory"]
        self.assertEqual([holder["bytes"] for holder in failure["holders"]], [20 * MIB, 8 * MIB])
        self.assertIn(
            "PyTorch's pool has 31.0 MiB: 28.0 MiB in use, 3.0 MiB free or fragmented",
            self.printed.stderr,
        )


class CupyTest(PoolTest):
    PROGRAM = SOURCE / "tests/gpu/cupy_pool.py"

    def setUp(self):
        super().setUp()
        packages = self.directory / "site-packages"
        shutil.copytree(HERE / "stand_in", packages)
        self.write("site-packages/sitecustomize.py", "print('mine')")
        self.write("rules", "leak:ask_driver")
        self.environment |= {"PYTHONPATH": str(packages), "GPUSHIM_SUPPRESSIONS": "rules"}

    def test_every_thread_and_pool(self):
        expected = {
            number: ("CuPy", int(mark[1]), int(mark[2]) * MIB)
            for number, line in enumerate(self.PROGRAM.read_text().splitlines(), 1)
            if (mark := re.search(r"# (\d+) allocations, (\d+) live", line))
        }
        self.assertEqual(self.by_line(self.record(sys.executable, str(self.PROGRAM))), expected)
        self.assertEqual(self.printed.stdout, "mine\n")

    def test_off_without_stacks(self):
        code = "import cupy; print(cupy.cuda.get_memory_hooks())"
        result = self.tool(
            "run", "--", sys.executable, "-c", code, env={"GPUSHIM_STACK_DEPTH": "0"}
        )
        self.assertEqual(result.stdout, "mine\n{}\n")


if __name__ == "__main__":
    unittest.main()
