"""GPUSHIM_CHECK=digest with `gpushim diff` and `gpushim check --repeat`."""

import json
import shutil
import unittest

from github import check_sarif
from hunting import BUGS, SIMULATED, HuntTest

DIFFERENCE = {"type": "difference"}


class DigestTest(HuntTest):
    def diff(self, old, new):
        for name, scenario in ("old", old), ("new", new):
            shutil.rmtree(self.directory / name, ignore_errors=True)
            flags = "--check=digest", "--report=none", f"--output={name}"
            self.tool("run", *flags, "--", BUGS, *scenario.split(), env=SIMULATED)
        return json.loads(self.tool("diff", "--format=json", "old", "new").stdout)

    def assert_allowed(self, diff, **counts):
        self.assert_findings(diff)
        none = {"runs": 2, "unpaired": 0, "pointers": 0, "scratch": 0, "reordered": 0}
        self.assertEqual(diff["hunt"]["comparison"], none | counts)

    def test_diff_names_the_block_its_line_and_the_last_kernel(self):
        expected = {"allocation": "result", "ordinal": 2, "kernels": ["mix"], "count": 1}
        self.assert_findings(self.diff("compute 0", "compute 5"), DIFFERENCE | expected)
        self.assert_says(
            self.tool("diff", "old", "new").stdout,
            "The first buffer that differs is block 3 (1,001 bytes), allocated in compute at",
            "The last kernels launched, latest first: mix",
            "gpushim: 1 buffer that differs between runs",
        )

    def test_a_copy_that_has_yet_to_arrive_is_awaited_and_comes_first(self):
        expected = {"call": "download", "allocation": "result", "ordinal": 2, "count": 2}
        self.assert_findings(self.diff("compute 0 0 1", "compute 5 0 1"), DIFFERENCE | expected)

    def test_unwritten_bytes_raise_no_alarm(self):
        self.assert_allowed(self.diff("compute 0 0", "compute 0 1"), compared=5, unpaired=1)

    def test_the_last_byte_counts(self):
        self.assert_findings(self.diff("last_byte 0", "last_byte 1"), DIFFERENCE)

    def test_pointers_are_allowed_for_but_not_their_neighbours(self):
        diff = self.diff("pointers 0 7", "pointers 8 7")
        self.assert_allowed(diff, compared=1, pointers=1)
        self.assert_says(diff["hunt"]["notes"][0], "1 buffer differed only in words that look like")
        self.assert_findings(self.diff("pointers 0 7", "pointers 8 6"), DIFFERENCE)

    def test_two_integers_do_not_pass_for_a_pointer(self):
        old, new = (f"pointers 0 {count << 32 | count}" for count in (40000, 40001))
        self.assert_findings(self.diff(old, new), DIFFERENCE)

    def test_threads_may_take_their_turns_in_any_order(self):
        self.assert_allowed(self.diff("threads 0 1", "threads 0 2"), compared=80, reordered=80)
        report = self.check("--repeat 3", "threads", status=0)
        self.assertEqual(report["hunt"]["verdict"], "no difference in 80 buffers over 3 runs")
        self.assertEqual(report["totals"]["allocations"], 80)

    def test_repeat_stops_at_the_first_run_that_differs_and_keeps_each(self):
        report = self.check("--repeat 9 --output kept -o r.xml -o r.sarif", "compute 1")
        self.assert_findings(report, DIFFERENCE | {"allocation": "result", "ordinal": 2})
        self.assert_says(report["stderr"], "stopped after run 2 of 9", "check failed: 1 buffer")
        kept = sorted(path.name for path in (self.directory / "kept").iterdir())
        self.assertEqual(kept, ["run-1", "run-2"])
        self.assertIn('type="difference"', (self.directory / "r.xml").read_text())
        self.assertIn('"ruleId": "difference"', (self.directory / "r.sarif").read_text())
        check_sarif(self, json.loads((self.directory / "r.sarif").read_text()))

    def test_a_difference_can_be_suppressed(self):
        self.write("rules", "difference:^compute$\n")
        report = self.check("--repeat 3 --suppressions rules", "compute 1", status=0)
        self.assertEqual(report["hunt"]["comparison"]["runs"], 3)
        self.assertEqual(len(report["hunt"]["suppressed"]), 1)

    def repeat(self, first, later, status):
        """A command that does one thing in its first run, and another from then on."""
        script = f"if mkdir ran 2>/dev/null; then {first}; else {later}; fi"
        shutil.rmtree(self.directory / "ran", ignore_errors=True)
        command = "check", "--repeat=3", "--", "sh", "-c", script, BUGS
        return self.tool(*command, env=SIMULATED, status=status).stderr

    def test_what_only_one_run_does_wrong_fails_the_check(self):
        sound = '"$0" last_byte'
        leak = self.repeat(sound, f'{sound}; "$0" unfreed', 23)
        self.assert_says(leak, "this report is of run 2", "leaked 100 B")
        self.assert_says(self.repeat(sound, f"{sound}; exit 5", 5), "exited with status 5")
        self.assert_says(self.repeat(f"{sound} 1; exit 6", sound, 6), "first buffer that differs")
        self.assert_says(self.repeat(sound, '"$0" pointers', 24), "nothing was compared")

    def test_what_repeat_refuses(self):
        message = "--repeat compares digests, so it cannot go with GPUSHIM_CHECK=guard"
        self.assert_refused(message, "check", "--repeat=2", "--check=guard", "true")
        self.assertIn("--repeat", self.tool("check", "--repeat=1", "true", status=2).stderr)

    def test_digests_alone_do_not_read_as_agreement(self):
        report = self.check("--check digest", "unfreed")
        self.assertEqual(report["hunt"]["verdict"], "recorded 1 digest, compared none, 1 unchecked")
        self.assertEqual(self.unchecked(report), {"live": ("never_freed", 1)})

    def test_time_after_a_digested_copy_is_not_counted_as_allocating(self):
        self.assert_pauses_are_the_programs("--check digest", 0)


if __name__ == "__main__":
    unittest.main()
