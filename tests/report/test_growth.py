"""Growth from end to end: the real library, on the simulated driver."""

import json
import subprocess
import sys
import unittest
from xml.etree import ElementTree

from captures import HERE, KIB, MIB, SECOND, clean_environment
from programs import headline, marked_line
from simulated import BUILD, LIBRARY, SimulatedTest

PROGRAM = """block kept[4096]; int count;
int cuEventCreate(void **, unsigned), cuEventDestroy_v2(void *);
block take(size_t size) { return TAKE(size); } // take
void keep(int times, size_t size) { while (times--) kept[count++] = take(size); }
void drop(int times) { while (times--) GIVE(kept[--count]); }
void work(int times) { while (times--) GIVE(TAKE(4096)); }
#define ON(name) if (!strcmp(argv[1], name))
#define STEPS(n) for (int i = 0; i < (n); i++)
int main(int argc, char **argv) {
    start();
    ON("behind") { keep(200, 1 << 20), drop(200); STEPS(40) keep(1, 3 << 20), work(1); }
    ON("same") STEPS(41) { keep(i ? 1 : 200, i ? 3 << 20 : 1 << 20); drop(i ? 0 : 200), work(1); }
    ON("weights") STEPS(41) keep(i ? 1 : 200, i ? 3 << 20 : 1 << 20), work(1);
    ON("setup") { work(20000); STEPS(20) keep(1, 4 << 20), work(3); }
    ON("batches") STEPS(1001) { int n = i ? 4 : 256; keep(n, 1 << 20), drop(n - (i % 25 == 24)); }
    ON("longer") STEPS(50) { keep(1, (i + 1) << 20); if (i) GIVE(*kept), *kept = kept[--count]; }
    ON("long") STEPS(30000) { work(1); if (i % 10 == 0) keep(1, 256); }
    ON("pairs") STEPS(atoi(argv[2])) { STEPS(2) keep(1, i ? 512 : 6 << 20), usleep(1000); work(3); }
    ON("events") { void *e[200]; STEPS(200) cuEventCreate(e + i, 0), work(1);
                   STEPS(200) cuEventDestroy_v2(e[i]); }
    ON("waits") { STEPS(40) keep(1, 3 << 20), work(1); puts(""), fflush(stdout), getchar(); }

    ON("burst") keep(100, 4096);
    ON("state") STEPS(30) { if (!i) STEPS(60) keep(1, 4096), work(1); work(100); }
    ON("cache") STEPS(200) keep(i < 64, 4096), work(3);
    ON("layers") { STEPS(500) keep(1, 4096), work(2); STEPS(20) work(3); }
    ON("activations") STEPS(atoi(argv[2])) { drop(count); STEPS(48) keep(1, 4096), work(1); }
    ON("random") { srand(atoi(argv[2])); STEPS(3000) {
        int at = rand() % 64; count = 64;
        if (kept[at]) GIVE(kept[at]);
        kept[at] = take(1 + rand() % 65536); } }
    drop(count);
}
"""

# The library gets this clock too. Nothing sleeps, and a minute passes at each request.
SERVICE = """#include <sys/syscall.h>
#include <time.h>
long skipped;
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += skipped;
    return result;
}
block kept[1 << 20]; int count;
void keep(int times, size_t size) { while (times--) kept[count++] = TAKE(size); }
void drop(int times) { while (times--) GIVE(kept[--count]); }
#define ON(name) if (!strcmp(argv[1], name))
#define DAYS(n) for (int m = 0; m < (n) * 1440; m++, skipped += 60, GIVE(TAKE(4096)))
int main(int argc, char **argv) {
    start();
    ON("steady") DAYS(3) keep(m % 10 == 0, 1 << 16);
    ON("daytime") DAYS(3) keep(m % 10 == 0 && m % 1440 < 600, 1 << 16);
    ON("nightly") DAYS(14) keep(m % 1440 == 1430 ? 20 : 0, 1 << 16);
    ON("late") DAYS(7) keep(m >= 7 * 1440 - 300, 1 << 16);
    ON("tides") DAYS(3.49) if (m % 10 == 0) m % 1440 < 720 ? keep(1, 1 << 16) : drop(1);
    ON("flushed") DAYS(3) drop(m % 1440 ? 0 : count), keep(m % 10 == 0, 1 << 16);
    ON("settles") DAYS(3) keep(m < 200, 1 << 16);
    ON("spike") { DAYS(1) if (m == 1000) keep(100, 1 << 16), drop(100); skipped += 364 * 86400; }
    ON("million") for (int i = 0; i < 250000; i++, skipped++) keep(4, 512);
}
"""
HOUR = 3600 * SECOND

POOL = """import ctypes, itertools, sys
cuda, hooks = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)
context, addresses = ctypes.c_void_p(), itertools.count(4096, 4096)
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
"""

TENSORS = """class Tensor:
    def __init__(self, size, *inputs):
        self.address, self.inputs = ctypes.c_void_p(next(addresses)), inputs
        hooks.gpushim_hook_python_allocated(b"Toy", self.address, ctypes.c_size_t(size), 0)
    def __del__(self, freed=hooks.gpushim_hook_freed):
        freed(b"Toy", self.address)
"""

TRAINING = """from toy import Tensor
def model(x):
    for _ in range(6):
        x = Tensor(1 << 20, x)
        x = Tensor(1 << 20, x)
        Tensor(512)
    x = Tensor(1 << 20, x)
    return Tensor(2 << 20, x)
def evaluate():
    return Tensor(1 << 20, model(None))  # // evaluate
losses, log = [], []
for step in range(20):
    evaluate()
    losses.append(evaluate())  # // keeps
    log.append(Tensor(1024))  # // log
"""

# A trace has no stacks. With a second argument, blocks of different sizes get different ones.
REPLAY = """block made[1 << 16]; int count;
void nest(size_t size, int depth) {
    if (depth) nest(size, depth - 1);
    else gpushim_hook_allocated("Toy", made + count++, size, 0);
}
int main(int argc, char **argv) {
    char call; size_t number;
    start();
    for (FILE *trace = fopen(argv[1], "r"); fscanf(trace, " %c %zu", &call, &number) == 2;)
        if (call == 'f') gpushim_hook_freed("Toy", made + number);
        else nest(number, argc > 2 ? number % 23 : 0);
}
"""
HOOKS = """__attribute__((weak)) void gpushim_hook_freed(const char *, void *),
    gpushim_hook_allocated(const char *, void *, size_t, int);
"""

FRAMEWORK = """#include <stddef.h>
extern "C" int cuMemAlloc_v2(void **, size_t), cuMemFree_v2(void *);
extern "C" __attribute__((weak)) void gpushim_hook_allocated(const char *, void *, size_t, int);
namespace c10::cuda::Native { struct DeviceCachingAllocator {
    static void *malloc() { void *p; cuMemAlloc_v2(&p, 1 << 20); return p; }
}; }
extern "C" void tensor(int reports) {
    void *p = c10::cuda::Native::DeviceCachingAllocator::malloc();
    if (reports) gpushim_hook_allocated("PyTorch", p, 1 << 19, 0);
}
"""
DOUBLING = "static size_t size = 2048; void *p; cuMemAlloc_v2(&p, size *= 2);"


class GrowthTest(SimulatedTest):
    def growth(self, *command, status=0):
        self.tool("run", "-o", "out.json", "--", *command, status=status)
        return self.read_report()["growth"]

    def read_report(self):
        return json.loads((self.directory / "out.json").read_text())

    def test_what_grows(self):
        self.compile(PROGRAM)
        for mode, total, steps in [
            ("behind", 120 * MIB, 40),
            ("same", 120 * MIB, 40),
            ("weights", 120 * MIB, 40),
            ("setup", 80 * MIB, 20),
            ("batches", 40 * MIB, 40),
            ("longer", 50 * MIB, 50),
            ("long", 750 * KIB, 3000),
            ("pairs 16", 96 * MIB, 32),
            ("pairs 20", 120 * MIB, 40),
            ("pairs 100", 600 * MIB, 200),
        ]:
            with self.subTest(mode):
                (found,) = self.growth("./app", *mode.split())
                self.assertAlmostEqual(found["bytes"], total, delta=total * 0.06)
                self.assertAlmostEqual(found["steps"], steps, delta=steps * 0.06)
                self.assertEqual(headline(found)["line"], marked_line(PROGRAM, "take"))

    def test_what_does_not(self):
        self.compile(PROGRAM)
        modes = ["burst", "state", "cache", "layers"]
        modes += [f"activations {steps}" for steps in (2, 3, 5, 50)]
        for mode in modes + [f"random {seed}" for seed in range(1, 9)]:
            with self.subTest(mode):
                self.assertEqual(self.growth("./app", *mode.split()), [])

    def test_days(self):
        self.compile(SERVICE, "-g -rdynamic")
        for mode, blocks in ("steady", 432), ("daytime", 180), ("nightly", 280), ("late", 300):
            with self.subTest(mode):
                (found,) = self.growth("./app", mode)
                self.assertAlmostEqual(found["bytes"], blocks << 16, delta=blocks << 10)
                (process,) = self.read_report()["processes"]
                self.assertLessEqual(found["duration_ns"], process["duration_ns"])
                live = process["timeline"]["live_bytes"]
                self.assertTrue(256 <= len(live) <= 512)
                self.assertAlmostEqual(live[-1], blocks << 16, delta=4096)
        for mode in "tides", "flushed", "settles":
            with self.subTest(mode):
                self.assertEqual(self.growth("./app", mode), [])

    def test_a_spike_shows_a_year_later(self):
        self.compile(SERVICE, "-g -rdynamic")
        self.assertEqual(self.growth("./app", "spike"), [])
        timeline = self.read_report()["processes"][0]["timeline"]
        live, step = timeline["live_bytes"], timeline["step_ns"]
        self.assertEqual((live[1000 * HOUR // 60 // step], live[-1]), (100 << 16, 0))
        self.assertAlmostEqual(len(live) * step, 365 * 24 * HOUR, delta=step)

    def test_a_million_blocks(self):
        self.compile(SERVICE, "-g -rdynamic")
        self.tool("run", "--output=kept", "--report=none", "./app", "million")
        report = self.json("kept")
        (found,) = report["growth"]
        self.assertEqual((found["blocks"], report["totals"]["live_blocks"]), (10**6, 10**6))
        self.assertAlmostEqual(found["duration_ns"], 250000 * SECOND, delta=HOUR)
        live = report["processes"][0]["timeline"]["live_bytes"]
        self.assertEqual((live, live[-1]), (sorted(set(live)), 512 * 10**6))
        self.assertLess(next((self.directory / "kept").iterdir()).stat().st_size, MIB)

    def test_real_traces_do_not(self):
        self.compile(HOOKS + REPLAY)
        traces = sorted((HERE.parents[1] / "bench/traces").glob("*.trace"))
        self.assertTrue(traces)
        for trace in traces:
            with self.subTest(trace.name):
                self.assertEqual(self.growth("./app", str(trace), "by size"), [])
                self.assertEqual(self.growth("./app", str(trace)), [])
                self.assertGreater(self.read_report()["sites"][0]["allocations"], 1000)

    def test_objects_count_by_number(self):
        self.compile(PROGRAM)
        (found,) = self.growth("./app", "events")
        self.assertEqual((found["kind"], found["blocks"]), ("event", 200))
        self.assertIn("no growth is allowed", self.check("--max-growth 0 ./app events", status=23))

    def test_a_running_program_and_a_killed_one(self):
        self.compile(PROGRAM)
        env = clean_environment(LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="kept", **self.environment)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["./app", "waits"], cwd=self.directory, env=env, **pipes) as app:
            app.stdout.readline()
            self.assertIn("grew by 120 MiB", self.tool("top", "--once", str(app.pid)).stdout)
            app.kill()
        self.assertEqual([found["bytes"] for found in self.json("kept")["growth"]], [120 * MIB])

    def test_the_verdict_and_the_budget(self):
        self.compile(PROGRAM)
        grew = "take at app.c:3 from keep at app.c:4 grew by 120 MiB"
        files = "-o out.xml -o out.sarif -o out.html"
        for budget, status, outcome, level in (
            ("120M", 0, "skipped", "warning"),
            ("119M", 23, "failure", "error"),
        ):
            verdict = self.check(f"{files} --max-growth {budget} ./app behind", status=status)
            self.assertIn(grew, verdict)
            self.assertEqual("120 MiB is over the budget of 119 MiB" in verdict, bool(status))
            case = ElementTree.parse(self.directory / "out.xml").find(f".//{outcome}")
            self.assertIn(f"{grew}, in 40 steps of 3.0 MiB", case.get("message"))
            (result,) = json.loads((self.directory / "out.sarif").read_text())["runs"][0]["results"]
            self.assertEqual((result["ruleId"], result["level"]), ("max-growth", level))
            tone = "bad" if status else "unsure"
            self.assertRegex((self.directory / "out.html").read_text(), f'"tone": ?"{tone}"')

    def test_one_cause_is_one_finding(self):
        (self.directory / "site-packages").mkdir()
        self.write("site-packages/toy.py", POOL + TENSORS)
        self.write("train.py", TRAINING)
        self.environment["PYTHONPATH"] = "site-packages"
        graph, log = self.growth(sys.executable, "train.py", str(BUILD / "tests/sim/libcuda.so.1"))
        self.assertEqual((graph["kind"], graph["bytes"], graph["steps"]), ("pooled", 320 * MIB, 20))
        self.assertEqual(
            [frame["line"] for frame in graph["frames"]],
            [marked_line(TRAINING, "evaluate"), marked_line(TRAINING, "keeps")],
        )
        self.assertEqual(headline(log)["line"], marked_line(TRAINING, "log"))
        growing = {site["id"] for site in self.read_report()["sites"] if site["grows"]}
        self.assertEqual(growing, {*graph["sites"], *log["sites"]})

    def test_a_pool_is_not_blamed_on_a_line(self):
        self.shell(f"g++ -g -c {self.write('pool.cc', FRAMEWORK)}")
        self.compile(
            """void tensor(int);
            int main(int argc, char **argv) { start(); for (int i = 0; i < 30; i++) {
                tensor(argc > 1);
                tensor(argc > 1), GIVE(TAKE(1)); } }""",
            "-g pool.o",
        )
        (found,) = self.growth("./app")
        self.assertEqual((found["pool"], found["frames"]), ("PyTorch", []))
        self.assertRegex(found["message"], "^PyTorch's pool grew by 60.0 MiB.*--no-framework-pools")
        self.assertEqual([found["kind"] for found in self.growth("./app", "on")], ["pooled"] * 2)

    def test_a_pool_that_doubles_grows_unless_it_settles(self):
        doubling = FRAMEWORK.replace("void *p; cuMemAlloc_v2(&p, 1 << 20);", DOUBLING)
        self.shell(f"g++ -g -c {self.write('pool.cc', doubling)}")
        self.compile(
            """void tensor(int);
            int main(int argc, char **argv) { start(); for (int i = 1; i < atoi(argv[1]); i++) {
                if (i <= 512 && !(i & (i - 1))) tensor(0);
                GIVE(TAKE(1)); } }""",
            "-g pool.o",
        )
        (found,) = self.growth("./app", "1000")
        self.assertEqual((found["pool"], found["bytes"]), ("PyTorch", 1023 << 12))
        self.assertEqual(self.growth("./app", "5000"), [])

    def test_by_line(self):
        self.compile(PROGRAM)
        self.tool("run", "--output", "kept", "--", "./app", "behind")
        groups = self.json("kept", "--by", "line")["groups"]
        self.assertRegex(groups[0]["name"], "app.c:3$")
        self.assertEqual((groups[0]["allocations"], len(groups[0]["sites"])), (240, 2))


if __name__ == "__main__":
    unittest.main()
