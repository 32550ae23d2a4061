"""Real return addresses become the right functions, files and lines."""

import os
import shutil
import socket
import time
import unittest

from captures import Capture
from programs import ProgramTest, headline, marked_line

C_SOURCE = """
static inline __attribute__((always_inline)) int inner(int n) {
    return probe(n) + 1; // inner
}
__attribute__((noinline)) int outer(int n) {
    return inner(n) * 3; // outer
}
int main(void) {
    return outer(1) == 0; // main
}
"""

CXX_SOURCE = """
#include <vector>
template <class T> struct Allocator : std::allocator<T> {
    template <class U> struct rebind { using other = Allocator<U>; };
    T *allocate(unsigned long n) {
        probe(n); // allocator
        return std::allocator<T>::allocate(n);
    }
};
namespace sim { namespace {
template <class T> struct Grid {
    __attribute__((noinline)) int fill(T n) const { return probe(n) + 1; } // method
};
} }
namespace thrust { inline namespace THRUST_300001_SM_900_NS {
template <class T> int make(T n) { return probe(n) + 1; }
} }
int main(int argc, char **) {
    volatile int kept = sim::Grid<long>().fill(argc);
    auto twice = [&](int n) { return probe(2 * n) + 1; }; // lambda
    twice(argc);
    thrust::make(3); // thrust
    std::vector<int, Allocator<int>> numbers(4); // vector
}
"""


class FramesTest(ProgramTest):
    def positions(self, capture):
        frames = self.sites(capture)[1]["frames"]
        return [(f["function"], f["file"], f["line"]) for f in frames[:3]]

    def assert_exact(self, capture, file="app.c"):
        self.assertEqual(
            self.positions(capture),
            [
                (name, str(self.directory / file), marked_line(C_SOURCE, name))
                for name in ("inner", "outer", "main")
            ],
        )

    def test_ways_to_build(self):
        for command in [
            "gcc -g",
            "gcc -g -O2 -no-pie",
            "gcc -gdwarf-4 -O2 -gz",
            "gcc -g -O2 -flto",
            "gcc -g1 -O2 -ffunction-sections -Wl,--gc-sections",
            "gcc -g -O2 -gsplit-dwarf",
            "clang -g",
            "clang -g -O2",
        ]:
            with self.subTest(command):
                if not shutil.which(command.split()[0]):
                    self.skipTest("no such compiler")
                self.build("app.c", C_SOURCE, command)
                self.assert_exact(self.record())

    def test_paths_are_tidied(self):
        (self.directory / "build").mkdir()
        self.build("./build/../app.c", C_SOURCE)
        self.assert_exact(self.record())

    def test_cxx(self):
        for command in "g++ -g", "g++ -g -O2", "clang++ -g -O2":
            with self.subTest(command):
                if not shutil.which(command.split()[0]):
                    self.skipTest("no such compiler")
                self.build("app.cpp", CXX_SOURCE, command)
                capture = self.record()
                sites, text = self.sites(capture), self.text(capture)
                self.assertEqual(
                    [headline(sites[size])["line"] for size in (1, 2, 3, 4)],
                    [
                        marked_line(CXX_SOURCE, m)
                        for m in ("method", "lambda", "thrust", "allocator")
                    ],
                )
                self.assertEqual(
                    headline(sites[1])["function"],
                    "sim::(anonymous namespace)::Grid<long>::fill(long) const",
                )
                self.assertIn("  sim::Grid::fill at app.cpp:", text)
                self.assertIn("      thrust::make  app.cpp:", text)
                self.assertRegex(text, r"  main::(\{lambda(#1)?\}|\$_0::operator\(\)) at app.cpp:")
                self.assertNotIn("std::", text)
                self.assertNotIn("libc", self.text(capture, "--all"))

    def test_separate_debug_file(self):
        self.build("app.c", C_SOURCE)
        self.shell("objcopy --only-keep-debug app app.debug")
        self.shell("objcopy --strip-all --add-gnu-debuglink=app.debug app")
        self.assert_exact(self.record())

    def test_without_lines(self):
        self.build("app.c", C_SOURCE, "gcc")
        capture = self.record()
        self.assertEqual(self.positions(capture)[:2], [("outer", None, None), ("main", None, None)])
        self.assertEqual(
            self.json(capture)["notes"], ["app has no line information: compile it with -g"]
        )

    def test_stripped(self):
        self.build("app.c", C_SOURCE, "gcc -s")
        ((_, frames),) = self.stacks()
        text = self.text(self.record())
        first, second = (f"app+{offset:#x}" for _, offset in frames[:2])
        self.assertIn(f"1 block  {first}\n      ??  {first}\n      ??  {second}\n\n", text)
        self.assertIn("app is stripped: for names and lines, compile it with -g", text)

    def assert_nameless(self, capture, why):
        self.assertEqual(self.positions(capture)[:2], [(None, None, None)] * 2)
        note = f"{self.directory}/app {why}, so its frames have no names or lines"
        self.assertEqual(self.json(capture)["notes"], [note])

    def test_changed_binary_gives_no_lines(self):
        self.build("app.c", C_SOURCE, "gcc -g -Wl,--build-id")
        capture = self.record()
        self.build("app.c", "\n" + C_SOURCE, "gcc -g -Wl,--build-id")
        self.assert_nameless(capture, "was rebuilt after the run (its build id differs)")
        self.write("app", "#!/bin/sh\n")
        self.assert_nameless(capture, "is not an ELF file")
        os.remove(self.directory / "app")
        self.assert_nameless(capture, "is no longer there")
        os.mkfifo(self.directory / "app")
        self.assert_nameless(capture, "cannot be read")

    def test_without_a_build_id_the_date_decides(self):
        self.build("app.c", C_SOURCE, "gcc -g -Wl,--build-id=none")
        self.assert_exact(self.record(start_ns=time.time_ns() + 10**10))
        self.assert_nameless(
            self.record(start_ns=1), "has no build id, and was written after the run began"
        )

    def test_debuginfod_is_not_asked(self):
        self.build("app.c", C_SOURCE, "gcc -s -Wl,--build-id")
        with socket.create_server(("127.0.0.1", 0)) as server:
            env = {
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
                "DEBUGINFOD_CACHE_PATH": str(self.directory / "cache"),
                "DEBUGINFOD_TIMEOUT": "1",
                "no_proxy": "*",
            }
            self.exit_report(self.record(), status=23, env=env)
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)

    def test_a_stack_cut_inside_a_library_says_so(self):
        self.build(
            "app.c", "int cudaMalloc() { return probe(1); } int main() { cudaMalloc(); }", "gcc"
        )
        capture = Capture()
        capture.site(self.stacks()[0][1][:1], truncated=True)
        self.assertEqual(
            self.json(capture)["notes"],
            ["some stacks end before the program's own code: raise GPUSHIM_STACK_DEPTH"],
        )


if __name__ == "__main__":
    unittest.main()
