"""Ends that are not normal: the status is the program's, and the capture tells the rest."""

import fcntl
import itertools
import os
import pty
import signal
import termios
import unittest

from harness import LIFE, SCARCITY, TOOL, ProcessTest, functions

ENDS = {
    ("exec", "false"): 1,
    ("abort",): -signal.SIGABRT,
    ("segfault",): -signal.SIGSEGV,
    ("handler",): -signal.SIGSEGV,
}


class Crashes(ProcessTest):
    def assert_capture_tells(self, report):
        self.assert_totals(report, complete=False, allocations=4, frees=3, unproven_bytes=4096)
        self.assertIn("forget_block", functions(report["sites"][0]))

    def assert_run_reports(self, result):
        self.assert_incomplete(result.stderr)
        self.assertIn("forget_block", result.stderr)
        self.assertEqual(result.stderr.count("Allocations  4,"), 1, result.stderr)
        self.assertEqual(list(self.directory.iterdir()), [])

    def waiting(self, *prefix, **more):
        """Starts a program that allocates and then pauses. Returns the process and its pid."""
        process = self.start(*prefix, LIFE, "ends", "pause", **more)
        self.addCleanup(process.kill)
        return process, int(process.stdout.readline().split()[1])

    def test_the_capture_outlives_every_end(self):
        for how, status in ENDS.items():
            with self.subTest(how):
                self.bare(LIFE, "ends", *how, status=status)
                self.assert_capture_tells(self.record(LIFE, "ends", *how, status=status))

    def test_gpushim_run_reports_after_every_end(self):
        for how, status in ENDS.items():
            with self.subTest(how):
                self.assert_run_reports(self.bare(TOOL, "run", LIFE, "ends", *how, status=status))

    def test_the_capture_can_be_read_live_and_after_a_kill(self):
        for number in signal.SIGTERM, signal.SIGKILL:
            process, _ = self.waiting(env={"GPUSHIM_OUTPUT": number.name})
            self.assert_capture_tells(self.report(number.name))
            process.send_signal(number)
            self.assertEqual(self.finish(process, -number).stderr, "")
            self.assert_capture_tells(self.report(number.name))

    def test_gpushim_run_reports_after_a_kill(self):
        for number in signal.SIGTERM, signal.SIGKILL:
            process, pid = self.waiting(TOOL, "run", preload=())
            os.kill(process.pid if number == signal.SIGTERM else pid, number)
            self.assert_run_reports(self.finish(process, -number))

    def test_gpushim_run_reports_after_ctrl_c(self):
        def take_terminal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        process, _ = self.waiting(TOOL, "run", preload=(), stdin=terminal, preexec_fn=take_terminal)
        os.write(keyboard, b"\x03")
        self.assert_run_reports(self.finish(process, -signal.SIGINT))

    def test_exit_from_a_handler_inside_a_hook_never_waits_for_its_own_lock(self):
        """The signal comes at each of the library's calls of malloc in turn."""
        command, preload = (SCARCITY, "troubled", "signal"), [self.alone()]
        for interrupted in itertools.count():
            result = self.shimmed(*command, interrupted, status=None, preload=preload)
            if result.returncode == 0:
                break
            self.assertEqual(result.returncode, 3, f"call {interrupted}: {result.stderr}")
            if result.stderr:  # there is none before the first call has begun
                self.assert_incomplete(result.stderr)
        self.assertGreater(interrupted, 10)
        last = self.shimmed(*command, interrupted // 2, status=3)
        self.assertIn("a signal handler called exit", last.stderr)


if __name__ == "__main__":
    unittest.main()
