"""GPUSHIM_KERNEL_TIME on the simulated driver and a mock CUPTI. See steps.c for the programs."""

import re
import subprocess
import time
import unittest
from pathlib import Path

from harness import BUILD, SHIM, SIM, TOOL, ProcessTest

HERE = BUILD / "tests/timing"
MOCK, TAP, PROFILER = HERE / "libcupti.so.13", HERE / "libtap.so", HERE / "libprofiler.so"
LOADER = re.search(r"/\S*/ld-\S*", Path("/proc/self/maps").read_text())[0]
MIX = "void demo::mix<int>(int*)"
CLEARING = "(gpushim: clearing freed blocks)"
TAKEN_OVER = "the program started a profiler of its own, and gpushim gave CUPTI up"


def calls(table):
    return {row["name"]: row["calls"] for row in table}


def flat(text):
    return " ".join(text.split())


class TimingTest(ProcessTest):
    def launch(self, steps, path=(HERE,), tap=TAP, more=(), stdin=subprocess.DEVNULL, **variables):
        """Neither the loader's cache nor the toolkit may offer the real CUPTI."""
        env = {
            "GPUSHIM_KERNEL_TIME": "on",
            "GPUSHIM_OUTPUT": self.directory / "captures",
            "GPUSHIM_REPORT": "none",
            "CUDA_HOME": self.directory / "toolkit",
            "PROFILER": PROFILER,
        }
        return self.start(
            *(LOADER, "--inhibit-cache", HERE / "steps", *steps.split()),
            preload=(SHIM, tap, *more),
            driver=":".join(map(str, (SIM, *path))),
            env=env | variables,
            stdin=stdin,
        )

    def timings(self):
        return self.report(self.directory / "captures")["timings"]

    def text(self):
        return self.bare(TOOL, "report", self.directory / "captures").stdout

    def timed(self, steps, **more):
        self.result = self.finish(self.launch(steps, **more))
        return self.timings()

    def assert_gpu(self, timings, rows, dropped=0, problems=()):
        found = calls(timings["gpu"]), timings["dropped"], timings["problems"]
        self.assertEqual(found, (rows, dropped, list(problems)))
        self.assertEqual(timings["complete"], not dropped and not problems)

    def await_kernels(self, count):
        deadline = time.monotonic() + 30
        while calls(self.timings()["gpu"]).get(MIX) != count:
            self.assertLess(time.monotonic(), deadline, "the capture is not kept current")
            time.sleep(0.1)


class Tables(TimingTest):
    def test_kernels_and_copies_stand_longest_first(self):
        kernel, copy = self.timed("start launch copy", GPUSHIM_FILL="none")["gpu"]
        self.assertAlmostEqual(kernel.pop("share"), 1050 / 1052)
        times = {"total_ns": 1050000, "mean_ns": 350000, "min_ns": 100000, "max_ns": 600000}
        self.assertEqual(kernel, {"kind": "kernel", "name": MIX, "calls": 3} | times)
        self.assertEqual((copy["kind"], copy["name"]), ("copy", "(copy device to host)"))
        self.assertIn("99.8% 1.1 ms 3 350 us 100 us 600 us demo::mix ", flat(self.text()))
        self.assertNotIn("partial", self.text())

    def test_processes_merge(self):
        self.finish(self.launch("start launch sync", MOCK_ROOM=1))
        timings = self.timed("start launch launch sync")
        self.assert_gpu(timings, {MIX: 7}, dropped=2)
        times = [timings["gpu"][0][key] for key in ("total_ns", "min_ns", "max_ns")]
        self.assertEqual(times, [2200000, 100000, 600000])
        self.assertIn("partial: 2 GPU operations went untimed", flat(self.text()))

    def test_the_librarys_own_work_is_not_the_programs(self):
        timings = self.timed("start churn count count")
        self.assert_gpu(timings, {"(memset)": 10, CLEARING: 10})
        self.assertGreaterEqual(self.report(self.directory / "captures")["totals"]["cache_hits"], 7)
        host = calls(timings["host"])
        wanted = {"cuInit": 1, "cuMemAlloc": 10, "cuMemFree": 10, "cuMemsetD8Async": 10}
        wanted |= {"cuDeviceGetCount": 2, "cuCtxSynchronize": 0, "cuStreamQuery": 0}
        self.assertEqual({name: host.get(name, 0) for name in wanted}, wanted)

    def test_the_clearing_kernel_is_not_the_programs(self):
        # The mock has room for the last steps' records only after a flush.
        steps = f"start launch {'churn ' * 50} sync wait {'churn ' * 12}"
        process = self.launch(steps, stdin=subprocess.PIPE)
        process.stdout.readline()
        self.await_kernels(3)
        self.finish(process)
        timings = self.timings()
        self.assertEqual(set(calls(timings["gpu"])), {MIX, "(memset)", CLEARING})
        self.assertEqual(calls(timings["host"])["cuLaunchKernel"], 3)

    def test_nothing_is_loaded_or_shown_with_the_option_off(self):
        process = self.launch("start launch wait", stdin=subprocess.PIPE, GPUSHIM_KERNEL_TIME="")
        process.stdout.readline()
        self.assertNotIn("libcupti", Path(f"/proc/{process.pid}/maps").read_text())
        self.finish(process)
        self.assertIsNone(self.timings())
        self.assertNotIn("Kernel time", self.text())


class Flushes(TimingTest):
    def test_before_a_context_ends(self):
        self.assert_gpu(self.timed("start launch sync reset start launch sync"), {MIX: 6})

    def test_exit_waits_for_no_kernel(self):
        self.assert_gpu(self.timed("start launch sync launch"), {MIX: 3}, dropped=3)

    def test_exit_waits_as_a_free_would_have(self):
        timings = self.timed("start churn launch churn", GPUSHIM_WAIT="never")
        self.assert_gpu(timings, {MIX: 3, "(memset)": 20, CLEARING: 20})

    def test_work_after_the_last_flush_counts_as_dropped(self):
        self.assert_gpu(self.timed("start launch-at-exit launch sync"), {MIX: 3}, dropped=3)

    def test_dropped_copies_are_counted(self):
        timings = self.timed("start copy copy", MOCK_ROOM=0, GPUSHIM_FILL="none")
        self.assert_gpu(timings, {}, dropped=2)

    def test_a_forked_child_flushes_nothing(self):
        self.assert_gpu(self.timed("start launch fork sync"), {MIX: 3})

    def test_a_killed_process_keeps_its_times(self):
        process = self.launch("start launch sync wait", stdin=subprocess.PIPE)
        process.stdout.readline()
        self.await_kernels(3)
        process.kill()
        self.finish(process, status=-9)
        self.assertIn("partial, because a process has not run its exit handlers", flat(self.text()))


class Finding(TimingTest):
    def assert_found(self, **more):
        self.assert_gpu(self.timed("start launch sync", path=(), **more), {MIX: 3})

    def assert_refused(self, reason, **more):
        timings = self.timed("start launch churn", **more)
        self.assertEqual((timings["gpu"], timings["host"], timings["complete"]), ([], [], False))
        for text in self.result.stderr, self.text():
            self.assertRegex(flat(text), f"no kernel times, because .*{reason}")

    def test_the_programs_own_comes_first(self):
        self.place(TAP, f"toolkit/lib64/{MOCK.name}")
        self.assert_found(more=[self.place(MOCK, "own/libcupti-1a2b.so.13")])

    def test_in_a_neighbouring_wheel(self):
        self.place(MOCK, "nvidia/cuda_cupti/lib/libcupti.so.12")
        runtime = self.place(TAP, "nvidia/rt/lib/libcudart.so.12")
        self.assert_found(tap=runtime)

    def test_in_the_toolkit(self):
        self.place(MOCK, f"toolkit/extras/CUPTI/lib64/{MOCK.name}")
        self.assert_found()

    def test_none_newer_than_the_driver(self):
        self.place(MOCK, f"toolkit/lib64/{MOCK.name}")
        self.assert_refused("CUPTI was not found", path=(), SIM_VERSION=12080)

    def test_missing(self):
        self.assert_refused("CUPTI was not found", path=())

    def test_not_cupti_at_all(self):
        self.place(TAP, f"toolkit/lib64/{MOCK.name}")
        self.assert_refused("has no cuptiGetVersion", path=())

    def test_too_new(self):
        self.assert_refused("version 140000, whose records", MOCK_VERSION=140000)

    def test_held_by_another(self):
        self.assert_refused("another profiler or a debugger holds CUPTI", MOCK_TAKEN=1)

    def test_refusing(self):
        self.assert_refused(r"error 35 \(MOCK_ERROR\)", MOCK_ENABLE_ERROR=35)


class Profilers(TimingTest):
    def assert_made_way(self, timings, rows):
        self.assertEqual(self.result.stdout, "profiled 6 kernels, 0 foreign buffers\n")
        self.assert_gpu(timings, rows, problems=[TAKEN_OVER])

    def test_one_that_subscribes_later(self):
        timings = self.timed("load start launch sync subscribe launch launch sync stop")
        self.assert_made_way(timings, {MIX: 3})
        self.assertIn(f"these times are partial, because {TAKEN_OVER}", flat(self.text()))

    def test_one_that_never_subscribes(self):
        timings = self.timed("load start launch sync take launch launch sync stop")
        self.assert_made_way(timings, {MIX: 3})

    def test_one_that_starts_before_cuda(self):
        timings = self.timed("load take start launch launch sync stop", more=[PROFILER])
        self.assert_made_way(timings, {})

    def test_one_that_is_loaded_later(self):
        steps = "start load launch sync wait launch sync wait subscribe launch launch sync stop"
        process = self.launch(steps, stdin=subprocess.PIPE)
        # The second flush comes after a look at the modules that began after the load.
        for kernels in 3, 6:
            process.stdout.readline()
            self.await_kernels(kernels)
            process.stdin.write("\n")
            process.stdin.flush()
        self.result = self.finish(process)
        self.assert_made_way(self.timings(), {MIX: 6})

    def test_one_that_takes_the_records_unseen(self):
        timings = self.timed("load start launch steal sync")
        problem = "CUPTI did not return its records: another profiler may have them"
        self.assert_gpu(timings, {}, dropped=3, problems=[problem])


if __name__ == "__main__":
    unittest.main()
