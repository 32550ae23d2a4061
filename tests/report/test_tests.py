"""Which test made a leak, and check --per-test, with the real pytest, xdist and GoogleTest."""

import importlib.util
import json
import shlex
import shutil
import subprocess
import sys
import unittest
from xml.etree import ElementTree

from captures import MIB
from simulated import BUILD, PRELUDE, SimulatedTest

PYTEST = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]

HELPERS = """
import ctypes, itertools
cuda, hooks = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL(None)
addresses = itertools.count(1 << 40, 1 << 30)
context = ctypes.c_void_p()
REGISTRY = {}

def start():
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)

def take(mib):
    start()
    block = ctypes.c_uint64()
    assert not cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(mib << 20))
    return block

class Block:
    def __init__(self, mib):
        start()
        self.address = ctypes.c_void_p(next(addresses))
        hooks.gpushim_hook_python_allocated(b"Mock", self.address, ctypes.c_size_t(mib << 20), 0)
    def __del__(self, free=hooks.gpushim_hook_freed):
        free(b"Mock", self.address)

class Tensor(Block):
    def untyped_storage(self): return self
    def data_ptr(self): return self.address.value

class Array(Block):
    @property
    def __cuda_array_interface__(self): return {"data": (self.address.value + 256, False)}
"""

KEEPERS = """
import functools, pytest, helpers
from helpers import Array, Tensor
HOOKS = []
class K: items = []
class Slotted: __slots__ = ("field",)
SLOTTED = Slotted()
@functools.lru_cache
def table(n): return Tensor(n)
@pytest.mark.parametrize("key", [3, "<a&b>"])
def test_global(key): helpers.REGISTRY[key] = Tensor(3 if key == 3 else 4)
def test_class(): K.items.append(Tensor(5))
def test_lru(): table(7)
def test_hook():
    t = Tensor(11)
    HOOKS.append(lambda t=t: None)
def test_array(): SLOTTED.field = Array(13)
def test_freed_by_the_next(): helpers.last = Tensor(17)
def test_the_next(): helpers.last = None
"""
KEPT = {
    "test_global[3]": (3, "helpers.REGISTRY[3]"),
    "test_global[<a&b>]": (4, "helpers.REGISTRY['<a&b>']"),
    "test_class": (5, "test_a.K.items[0]"),
    "test_lru": (7, "the lru_cache of test_a.table"),
    "test_hook": (11, "the default argument t of test_hook.<locals>.<lambda>, in test_a.HOOKS[0]"),
    "test_array": (13, "test_a.SLOTTED.field"),
    "test_freed_by_the_next": (17, "helpers.last"),
}

INNOCENT = """
import gc, os, subprocess, sys, unittest, pytest
from helpers import Tensor, cuda, take
gc.disable()
FOR_GOOD = []
@pytest.fixture(scope="session")
def weights():
    FOR_GOOD.append(Tensor(1))
@pytest.fixture(scope="module", params=[1, 2])
def model():
    model = {"weights": Tensor(1)}
    model["cycle"] = model
    return model
@pytest.fixture(scope="class")
def blocks():
    blocks = []
    yield blocks
    for block in blocks: cuda.cuMemFree_v2(block)
@pytest.fixture
def batch(): return Tensor(1)
def test_late_request(request, batch): request.getfixturevalue("weights")
def test_fills_a_fixture(model): model["grad"] = Tensor(2)
def test_uses_it(model): assert model["weights"]
class TestBlocks:
    def test_one(self, blocks): blocks.append(take(1))
    def test_two(self, blocks): blocks.append(take(1))
class Old(unittest.TestCase):
    @classmethod
    def setUpClass(cls): cls.shared = Tensor(1)
    def setUp(self): self.own = Tensor(1)
    def test_it(self): pass
def test_cycle():
    cycle = [Tensor(1)]
    cycle.append(cycle)
@pytest.mark.xfail(strict=True)
def test_failure():
    local = Tensor(1)
    assert not local
def test_child_without_our_path(tmp_path):
    (tmp_path / "test_child.py").write_text("def test_it(): pass")
    environment = {k: v for k, v in os.environ.items() if k != "_GPUSHIM_PYTHON"}
    subprocess.run([sys.executable, "-m", "pytest", tmp_path], env=environment, check=True)
"""

GOOGLETEST = """
#include <gtest/gtest.h>
static block later, shared;
TEST(Pool_Suite, Is_Clean) { start(); GIVE(TAKE(1 << 20)); }
TEST(Pool_Suite, Keeps) { start(); later = TAKE(2 << 20); }
TEST(Pool_Suite, Frees) { GIVE(later); }
struct Shared : testing::Test {
    block own;
    static void SetUpTestSuite() { start(); }
    static void TearDownTestSuite() { GIVE(shared); }
    void SetUp() override { own = TAKE(1 << 20); }
    void TearDown() override { GIVE(own); }
};
TEST_F(Shared, Fills) { shared = TAKE(1 << 20); }
struct Sized : testing::TestWithParam<int> {};
TEST_P(Sized, Leaks) { start(); TAKE(GetParam() << 20); }
INSTANTIATE_TEST_SUITE_P(All, Sized, testing::Values(3, 5));
"""

AWKWARD = """
static struct Late { bool on; ~Late() { if (on) start(), GIVE(TAKE(1)); } } late;
#include <gtest/gtest.h>
#include <atomic>
#include <thread>
TEST(Host, Only) { late.on = true; }
struct Listener : testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult &) override { std::thread(start).join(); }
};
TEST(Listener, Waits) {
    start(), GIVE(TAKE(1));
    testing::UnitTest::GetInstance()->listeners().Append(new Listener);
    SUCCEED();
}
static std::atomic<int> begun, done;
static void work() { block b = TAKE(256); for (volatile int i = 0; i < 20000; i++) {} GIVE(b); }
static void follow() {
    for (start(); done < 1000; done++) {
        while (begun == done) std::this_thread::yield();
        work();
    }
}
struct Two : testing::TestWithParam<int> {};
TEST_P(Two, Threads) {
    if (!begun) start(), std::thread(follow).detach();
    begun++;
    work();
    while (done < begun) std::this_thread::yield();
}
INSTANTIATE_TEST_SUITE_P(Race, Two, testing::Range(0, 1000));
"""

HARNESS = """
void gpushim_hook_test_begin(const char *) __attribute__((weak));
void gpushim_hook_test_end(void) __attribute__((weak));
int cuStreamCreate(void **, unsigned);
int main(int count, char **words) {
    for (int i = 0; i < atoi(words[1]); i++) {
        char name[32];
        void *stream;
        sprintf(name, "case\\n%d", i);
        if (count > 2) gpushim_hook_test_begin(name);
        if (!i) start();
        block taken = TAKE(1024);
        if (i != 1) GIVE(taken);
        if (i == 2) cuStreamCreate(&stream, 0);
        if (count > 2) gpushim_hook_test_end();
    }
}
"""


class TestsTest(SimulatedTest):
    def run_check(self, *words, status=23):
        self.text_report = self.tool("check", "-o", "r.json", *words, status=status).stderr
        return json.loads((self.directory / "r.json").read_text())

    def kept(self, report):
        return {test["name"]: test["kept_bytes"] for test in report["tests"]}


@unittest.skipUnless(importlib.util.find_spec("xdist"), "needs pytest and xdist")
class PytestTest(TestsTest):
    def pytest(self, source, *flags, more=(), status=23):
        self.write("helpers.py", HELPERS)
        self.write("test_a.py", source)
        # Unless it is given the file, pytest searches TMPDIR too, and fails if a file there goes.
        command = *PYTEST, "--basetemp=base", *more, "test_a.py"
        return self.run_check(*flags, "--", *command, status=status)

    def test_keepers_fail_with_their_holders(self):
        for more in [], ["-n", "2", "--dist", "loadfile"]:
            report = self.pytest(KEEPERS, "--per-test", "-o", "r.xml", "-o", "r.sarif", more=more)
            found = {
                test["name"].removeprefix("test_a.py::"): (
                    test["kept_bytes"] / MIB,
                    test["kept"][0]["held_by"],
                )
                for test in report["tests"]
            }
            self.assertEqual(found, KEPT)
            self.assertEqual(report["tests_seen"], 8)
            self.assertIn("leaked 60.0 MiB in 7 blocks inside pools (7 tests)", self.text_report)
            self.assertIn("(in test test_a.py::test_class, held by test_a.K", self.text_report)
            failures = ElementTree.parse(self.directory / "r.xml").findall(".//failure")
            self.assertIn("test_global[<a&b>]", "".join(f.get("message") for f in failures))
            self.assertIn("test_a.py::test_lru", (self.directory / "r.sarif").read_text())

    def test_innocent_tests_pass(self):
        for more in [], ["-n", "2"]:
            report = self.pytest(INNOCENT, "--per-test", more=more, status=0)
            self.assertEqual((report["tests"], report["tests_seen"]), ([], 11))

    def test_baselines_and_suppressions(self):
        self.pytest(KEEPERS, "--per-test", "--write-baseline", "base.json", status=0)
        source = KEEPERS + "def test_new(): HOOKS.append(Tensor(19))\n"
        flags = "--per-test", "--baseline", "base.json"
        self.pytest(source, *flags, more=["-n", "1"])
        self.assertIn("19.0 MiB in 1 block inside pools (1 test) beyond the", self.text_report)
        rules = self.write("rules", "leak:test_new\n")
        report = self.pytest(source, *flags, "--suppressions", rules, status=0)
        self.assertNotIn("test_a.py::test_new", self.kept(report))

    def test_a_plain_check_names_leaks_only(self):
        report = self.pytest(KEEPERS + "def test_raw(): helpers.take(2)\n")
        self.assertEqual(self.kept(report), {"test_a.py::test_raw": 2 * MIB})


@unittest.skipUnless(
    shutil.which("g++") and not subprocess.call(["pkg-config", "--exists", "gtest_main"]),
    "needs GoogleTest",
)
class GoogleTest(TestsTest):
    def build_tests(self, source):
        self.write("app.cc", f'extern "C" {{\n{PRELUDE}}}\n{source}')
        driver = shlex.quote(str(BUILD / "tests/sim/libcuda.so.1"))
        self.shell(f"g++ -g app.cc {driver} -lgtest_main -lgtest -pthread -o app")

    def test_threads_listeners_and_late_calls_pass(self):
        self.build_tests(AWKWARD)
        self.run_check("--", "./app", "--gtest_filter=Host.*", status=0)
        self.run_check("--", "./app", "--gtest_filter=Listener.*", status=0)
        report = self.run_check("--per-test", "--", "./app", "--gtest_filter=Race*", status=0)
        self.assertEqual(report["tests_seen"], 1000)

    def test_names(self):
        self.build_tests(GOOGLETEST)
        leaks = {"All/Sized.Leaks/0": 3 * MIB, "All/Sized.Leaks/1": 5 * MIB}
        self.assertEqual(self.kept(self.run_check("--", "./app")), leaks)
        report = self.run_check("--per-test", "--", "./app")
        self.assertEqual(self.kept(report), leaks | {"Pool_Suite.Keeps": 2 * MIB})


class NativeTest(TestsTest):
    def test_a_large_suite_changes_no_id_and_stays_small(self):
        self.compile(HARNESS)
        plain = self.run_check("--", "./app", "3")
        report = self.run_check("--per-test", "--output", "kept", "--", "./app", "50000", "named")
        self.assertEqual(report["tests_seen"], 50000)
        kept = {test["name"]: test["kept_blocks"] for test in report["tests"]}
        self.assertEqual(kept, {"case\\x0a1": 1, "case\\x0a2": 1})
        self.assertEqual(*({site["id"] for site in r["sites"]} for r in (plain, report)))
        self.assertLess(next((self.directory / "kept").iterdir()).stat().st_size, MIB)

    def test_without_a_test_it_does_not_pass(self):
        self.compile(HARNESS)
        self.assertIn("saw no test", self.check("--per-test -- ./app 1", status=24))

    def test_each_command_of_a_runner_is_a_test(self):
        self.compile(HARNESS)
        report = self.run_check("--", "sh", "-c", "./app 1; ./app 2")
        self.assertEqual(self.kept(report), {"./app 2": 1024})
        self.assertIn("(in test ./app 2)", self.text_report)


if __name__ == "__main__":
    unittest.main()
