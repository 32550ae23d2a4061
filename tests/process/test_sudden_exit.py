"""_exit and its like: a normal end, at which nothing is flushed and no exit handler runs."""

import sys
import unittest

from harness import LEAK_VERDICT, LIFE, TOOL, ProcessTest

WORKER = """
import ctypes, multiprocessing, sys

def work():
    cuda, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    assert not cuda.cuInit(0)
    assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    assert not cuda.cuCtxSetCurrent(context)
    assert not cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(4096))
    if sys.argv[1] == "frees":
        assert not cuda.cuMemFree_v2(block)

worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
raise SystemExit(worker.exitcode)
"""


class SuddenExit(ProcessTest):
    def test_it_is_reported_once_and_does_nothing_more(self):
        for how in "_exit", "_Exit", "quick_exit", "children", "signal":
            with self.subTest(how):
                result = self.same_as_bare(LIFE, "sudden", how, 5, status=5)
                self.assertEqual(result.stdout, "")
                self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)
                self.assertEqual(result.stderr.count(LEAK_VERDICT), 1)
                report = self.record(LIFE, "sudden", how, 5, status=5)
                self.assert_totals(report, leaked_bytes=4096, unproven_bytes=0)
                self.assertEqual([p["exit_status"] for p in report["processes"]], [5])

    def test_a_leak_replaces_only_status_0(self):
        env = {"GPUSHIM_LEAK_EXITCODE": 42}
        for how in "_exit", "quick_exit", "children":
            for given, status in (0, 42), (5, 5):
                result = self.shimmed(LIFE, "sudden", how, given, status=status, env=env)
                self.assertEqual(result.stdout, "")

    def test_it_waits_for_no_hook_of_this_thread_or_another(self):
        for how in ["threads", "interrupted"] * 10:
            self.assertEqual(self.shimmed(LIFE, "sudden", how, 5, status=5).stdout, "")

    def test_a_crash_handler_or_unread_guards_leave_the_record_incomplete(self):
        report = self.record(LIFE, "sudden", "signal-stack", 5, status=5)
        self.assert_totals(report, complete=False, unproven_bytes=4096)
        report = self.record(LIFE, "sudden", "_exit", 0, env={"GPUSHIM_CHECK": "guard"})
        self.assertIn("not checked a last time", report["incomplete_reasons"][0])

    def test_a_multiprocessing_worker_is_judged(self):
        check = TOOL, "check", sys.executable, "-c", WORKER
        self.assertNotIn("_exit", self.bare(*check, "frees").stderr)
        self.assertIn("ended by _exit", self.bare(*check, "leaks", status=23).stderr)


if __name__ == "__main__":
    unittest.main()
