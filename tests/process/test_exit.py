"""An ordinary exit: when the report is made, by whom, and where it goes."""

import os
import re
import signal
import unittest

from harness import LEAK_VERDICT, LIFE, SHIM, TOOL, UNWINDER, ProcessTest, functions, library

QUIET = {"GPUSHIM_REPORT": "none"}


def pids(text):
    return sorted(re.findall(r"pid (\d+)", text))


class Exit(ProcessTest):
    def test_blocks_freed_by_destructors_of_every_kind_are_no_leaks(self):
        report = self.record(LIFE, "destructors", library("plugin2"), library("throws"))
        self.assert_totals(report, allocations=6, leaked_blocks=1, leaked_bytes=4096)
        (leak,) = [site for site in report["sites"] if site["leaked_blocks"]]
        self.assertIn("forget_block", functions(leak))

    def test_a_constructor_may_use_cuda_before_the_librarys_own_has_run(self):
        report = self.record(LIFE, "leaks", 0, env={"PLUGIN_ALLOCATES": 1})
        self.assert_totals(report, allocations=5, leaked_blocks=1)

    def test_a_warm_cache_makes_no_call_after_the_drivers_teardown(self):
        for threads in 0, 1:
            report = self.record(LIFE, "warm_exits", threads, 200)
            self.assertEqual([process["exit_status"] for process in report["processes"]], [7] * 200)
            self.assertTrue(report["complete"], report["incomplete_reasons"])

    def test_the_report_copes_with_threads_that_go_on_allocating(self):
        result = self.shimmed(LIFE, "warm_exits", 2, 5)
        self.assertEqual(result.stderr.count("gpushim: leaked"), 5, result.stderr)

    def test_stdout_and_status_are_the_programs(self):
        for status in 0, 23, 255:
            result = self.shimmed(LIFE, "leaks", status, status=status)
            self.assertRegex(result.stdout, r"\Apid \d+\n\Z")
            self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)

    def test_the_report_follows_the_programs_buffered_output(self):
        self.assertRegex(self.shimmed("sh", "-c", f"'{LIFE}' leaks 0 2>&1").stdout, r"\Apid \d+\n")

    def test_a_reader_that_has_gone_does_not_change_the_status(self):
        reader, writer = os.pipe()
        os.close(reader)
        for shim in SHIM, self.alone(unwinder=False):
            self.shimmed(LIFE, "leaks", 4, stderr=writer, status=4, preload=[shim])
        os.close(writer)

    def test_no_signal_is_handled_or_left_blocked(self):
        self.same_as_bare(LIFE, "signal_state")

    def test_the_tool_is_hidden_from_sigchld_and_wait(self):
        for way in "handle", "ignore":
            result = self.shimmed(LIFE, "watches_children", way)
            self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)

    def test_the_idle_thread_starts_with_the_cache_and_takes_no_signal(self):
        self.shimmed(LIFE, "idle_thread", env=QUIET)

    def test_the_idle_thread_keeps_no_process_alive(self):
        # Had the thread stayed until its work was done, the cached block would be gone.
        result = self.shimmed(LIFE, "main_leaves")
        self.assertEqual(result.stdout, "the driver holds 3 blocks\n")
        self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)
        self.assertIn("forget_block", result.stderr)


class Family(ProcessTest):
    def test_children_do_not_report_their_parents_blocks(self):
        result = self.shimmed(LIFE, "family", env={"GPUSHIM_OUTPUT": "out"})
        self.assertEqual(pids(result.stderr), pids(result.stdout))
        report = self.report("out")
        self.assertEqual((len(report["processes"]), report["notes"]), (1, []))
        self.assert_totals(report, allocations=5, frees=4, leaked_blocks=1)

    def test_each_process_behind_a_shell_reports_once(self):
        script = f"'{LIFE}' family & '{LIFE}' leaks 0; wait; exec '{LIFE}' leaks 0"
        result = self.shimmed("sh", "-c", script, env={"GPUSHIM_REPORT": "report.%p"})
        reports = sorted(self.directory.iterdir())
        self.assertEqual(
            [path.name for path in reports], [f"report.{n}" for n in pids(result.stdout)]
        )
        self.assertEqual([path.read_text().count(LEAK_VERDICT) for path in reports], [1, 1, 1])

    def test_each_image_of_an_exec_keeps_its_own_capture(self):
        report = self.record(LIFE, "ends", "exec", LIFE, "leaks", 0)
        first, second = report["processes"]
        self.assertEqual(first["pid"], second["pid"])
        self.assertEqual({first["exit_status"], second["exit_status"]}, {None, 0})

    def test_children_forked_beside_allocating_threads_get_the_drivers_answer(self):
        report = self.record(LIFE, "forks", 8, 1000)
        self.assertEqual(len(report["processes"]), 1)
        self.assertTrue(report["complete"], report["incomplete_reasons"])


class LeakStatus(ProcessTest):
    def leak(self, status, expected, scenario="leaks", preload=(SHIM,), **env):
        env |= {"GPUSHIM_LEAK_EXITCODE": 42}
        return self.shimmed(LIFE, scenario, status, status=expected, env=env, preload=preload)

    def test_a_leak_replaces_only_a_status_of_0(self):
        self.assertRegex(self.leak(0, 42).stdout, r"\Apid \d+\n\Z")
        self.leak(256, 42)
        self.leak(3, 3)
        self.leak(0, 0, "clean")

    def test_it_needs_neither_a_report_nor_the_tool(self):
        self.assertEqual(self.leak(0, 42, **QUIET).stderr, "")
        self.leak(0, 42, preload=[self.alone(unwinder=False)])

    def test_suppressions_are_found_after_a_chdir(self):
        for pattern, status in ("forget_block", 0), ("something_else", 42):
            (self.directory / "rules").write_text(f"leak:{pattern}\n")
            self.leak(0, status, "family", GPUSHIM_SUPPRESSIONS="rules")

    def test_missing_suppressions_are_named_and_hide_nothing(self):
        self.assertIn("no-rules", self.leak(0, 42, GPUSHIM_SUPPRESSIONS="no-rules").stderr)


class Destinations(ProcessTest):
    def leak(self, **env):
        return self.shimmed(LIFE, "leaks", 0, env=env)

    def test_by_default_no_file_is_left(self):
        self.leak()
        self.assertEqual(list(self.directory.iterdir()), [])

    def test_a_report_file_holds_only_the_latest_run(self):
        path = self.directory / "100% a report"
        for _ in range(2):
            result = self.leak(GPUSHIM_REPORT=path.name)
            self.assertEqual((result.stderr, pids(path.read_text())), ("", pids(result.stdout)))

    def test_a_crash_leaves_no_older_report(self):
        self.leak(GPUSHIM_REPORT="report")
        env = {"GPUSHIM_REPORT": "report"}
        self.shimmed(LIFE, "ends", "abort", env=env, status=-signal.SIGABRT)
        self.assertEqual((self.directory / "report").read_text(), "")

    def test_a_report_to_the_programs_own_log_keeps_its_output(self):
        script = f"{{ echo first; '{LIFE}' leaks 0; }} >log"
        self.shimmed("sh", "-c", script, env={"GPUSHIM_REPORT": "/dev/stdout"})
        log = (self.directory / "log").read_text()
        self.assertRegex(log, r"\Afirst\npid \d+\n")
        self.assertTrue(log.endswith(LEAK_VERDICT), log)

    def test_an_unusable_path_is_named_and_stderr_gets_the_report(self):
        os.mkfifo(self.directory / "unread")
        for path in "missing/report", "unread", ".", "/dev/full":
            with self.subTest(path):
                stderr = self.leak(GPUSHIM_REPORT=path).stderr
                self.assertRegex(stderr, rf"gpushim: cannot write the report to .*{path}: ")
                self.assertTrue(stderr.endswith(LEAK_VERDICT), stderr)

    def test_bad_and_unknown_variables_get_a_line_each_and_the_default(self):
        bad = {"GPUSHIM_POOL": "may\nbe", "GPUSHIM_CACHE_LIMIT": "9" * 5000, "GPUSHIM_POLL": "off"}
        lines = self.leak(GPUSHIM_OUTPUT="out", **QUIET, **bad).stderr.splitlines()
        self.assertEqual([re.search(r"GPUSHIM_\w+", line)[0] for line in lines], list(bad))
        self.assert_totals(self.report("out"), cache_hits=1)

    def test_too_many_bad_variables_are_counted(self):
        stderr = self.leak(**QUIET, **{f"GPUSHIM_TYPO{n}": 1 for n in range(100)}).stderr
        *named, last = stderr.splitlines()
        self.assertIn(f" {100 - len(named)} more", last)


class WithoutTheTool(ProcessTest):
    def setUp(self):
        super().setUp()
        self.shim = self.place(SHIM, "lib/libgpushim.so")
        self.place(UNWINDER, "lib")

    def stderr(self, *scenario, **env):
        return self.shimmed(LIFE, *scenario, preload=[self.shim], env=env).stderr

    def test_the_plain_summary_gives_module_and_offset(self):
        text = self.stderr("leaks", 0)
        self.assertIn("the gpushim command was not found", text)
        self.assertIn("4 allocations, 7096 bytes, 1 cache hits", text)
        offset = re.search(rf"4096 bytes in 1 block\n +{re.escape(str(LIFE))}\+(\w+)\n", text)[1]
        lines = self.bare("addr2line", "-fie", LIFE, hex(int(offset, 16) - 1)).stdout
        self.assertIn("forget_block", lines)
        self.assertTrue(self.stderr("clean").endswith("gpushim: no leaks\n"))

    def test_the_tool_is_found_on_path(self):
        self.assertTrue(self.stderr("leaks", 0, PATH=TOOL.parent).endswith(LEAK_VERDICT))

    def test_a_tool_that_crashes_leaves_the_summary_and_inherits_no_preload(self):
        tool = self.directory / "lib/gpushim"
        tool.write_text('#!/bin/sh\necho "preload=$LD_PRELOAD."; kill -SEGV $$\n')
        tool.chmod(0o755)
        text = self.stderr("leaks", 0)
        self.assertIn("preload=.\n", text)
        self.assertIn("the gpushim command failed", text)
        self.assertIn("4096 bytes in 1 block never freed", text)


if __name__ == "__main__":
    unittest.main()
