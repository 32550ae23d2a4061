"""Whatever the library runs out of, the program goes on and the report says what is missing."""

import itertools
import resource
import unittest

from harness import LEAK_VERDICT, LIFE, SCARCITY, STACKS, TOOL, ProcessTest

CAPTURE_LIMIT = 256 << 20


def limited(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


class HostMemory(ProcessTest):
    def fail_each_malloc(self, how):
        """The report is right, or says that it is incomplete."""
        shim, incomplete = self.alone(), 0
        for call in itertools.count():
            result = self.shimmed(SCARCITY, "troubled", how, call, preload=[shim])
            if "incomplete" in result.stderr:
                incomplete += 1
                self.assertNotIn("no leaks", result.stderr)
            else:
                self.assertRegex(result.stderr, r" 4 allocations, .* 4 launches", f"call {call}")
                self.assertRegex(result.stderr, rf"in 1 block\n +{SCARCITY}\+", f"call {call}")
            if not result.stdout:
                break
        self.assertGreater(incomplete, 10)

    def test_any_one_malloc_may_fail(self):
        self.fail_each_malloc("once")

    def test_malloc_may_fail_from_any_call_on(self):
        self.fail_each_malloc("onward")

    def test_the_report_names_host_memory(self):
        result = self.shimmed(SCARCITY, "troubled", "onward", 12)
        self.assertIn("ran out of host memory", result.stderr)
        self.assert_incomplete(result.stderr)


class Disk(ProcessTest):
    def test_a_capture_that_cannot_grow_keeps_the_counts(self):
        result = self.shimmed(
            *(STACKS, "many_sites", 1000),
            env={"GPUSHIM_OUTPUT": "out"},
            **limited(resource.RLIMIT_FSIZE, 64 << 10),
        )
        self.assertEqual((result.stdout, result.stderr.count("cannot grow")), ("done\n", 1))
        self.assert_incomplete(result.stderr)
        report = self.report("out")
        self.assert_totals(report, complete=False, allocations=1001, leaked_bytes=4096)
        self.assertIn("could not grow", report["incomplete_reasons"][0])

    def test_no_room_at_all_leaves_a_marker_and_still_names_the_leak(self):
        for room in 0, 100, 4096:
            env = {"GPUSHIM_OUTPUT": "out"}
            result = self.shimmed(LIFE, "leaks", 0, env=env, **limited(resource.RLIMIT_FSIZE, room))
            self.assertRegex(
                result.stderr, r"\Agpushim: cannot keep a capture in .*: File too large\n"
            )
            self.assertRegex(result.stderr.splitlines()[-1], r"(4096 bytes|4.0 KiB) in 1 block")
        self.assertEqual(len(list(self.directory.glob("out/*.gpushim"))), 3)
        self.assertIn(".gpushim: ", self.bare(TOOL, "report", "out", status=2).stderr)

    def test_an_unwritable_directory_gets_one_line(self):
        (self.directory / "file").touch()
        for directory in "file/out", "/proc/self":  # these refuse root too
            result = self.shimmed(LIFE, "leaks", 0, env={"GPUSHIM_OUTPUT": directory})
            self.assertEqual(result.stderr.count("cannot"), 1, result.stderr)
            self.assertRegex(result.stderr, rf"\Agpushim: cannot keep a capture in .*{directory}: ")
            self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)

    def test_a_process_that_could_keep_no_capture_does_not_pass_the_gate(self):
        script = f"'{LIFE}' clean; ulimit -f 0; '{LIFE}' leaks 0"
        result = self.bare(TOOL, "check", "--", "sh", "-c", script, status=None)
        self.assertIn(result.returncode, (23, 24), result.stderr)


class Descriptors(ProcessTest):
    def test_a_program_that_uses_them_all_still_gets_its_leak_named(self):
        for spare in range(6):
            few = limited(resource.RLIMIT_NOFILE, 32)
            text = self.shimmed(SCARCITY, "hoards_descriptors", spare, **few).stderr
            self.assertRegex(text.splitlines()[-1], r"(4096 bytes|4.0 KiB) in 1 block")
            self.assertIn("scarcity", text.split("in 1 block")[1])


class SiteLimit(ProcessTest):
    def test_a_full_capture_keeps_the_counts(self):
        result = self.shimmed(SCARCITY, "fills_the_capture", CAPTURE_LIMIT, preload=[self.alone()])
        self.assertRegex(
            result.stderr, rf" 5 allocations, .* {CAPTURE_LIMIT // 16000 + 4} launches"
        )
        self.assertIn("4096 bytes in 1 block never freed", result.stderr)
        self.assertIn("size limit", result.stderr)
        self.assert_incomplete(result.stderr)


if __name__ == "__main__":
    unittest.main()
