"""GPUSHIM_CHECK=guard, from a stray write to every format."""

import json
import unittest
from xml.etree import ElementTree

from captures import MIB
from github import check_sarif
from hunting import BUGS, SIMULATED, SOURCE, HuntTest, mark

GUARD = "--check guard"
OVERRUN = {"type": "overrun"}
STALE = {"type": "write-after-free"}


class GuardTest(HuntTest):
    def test_one_byte_too_many_at_any_size(self):
        for size in 1, 256, 511, 512, MIB + 1, 2 * MIB:
            with self.subTest(size):
                report = self.check(GUARD, f"sizes {size}")
                expected = {"size": size, "offset": size, "count": 1, "allocation": "sizes"}
                self.assert_findings(report, OVERRUN | expected)
                self.assertEqual(report["hunt"]["guarded_blocks"], 3)

    def test_a_free_waits_for_the_kernel_and_lists_those_of_the_block_s_life(self):
        report = self.check(GUARD, "late_kernel")
        expected = {"offset": 1003, "launches": 3, "kernels": ["await", "mix"], "culprit": None}
        self.assert_findings(report, OVERRUN | expected)
        self.assert_says(
            report["stderr"],
            "A write at offset 1,003 past the end of a block of 1,003 bytes",
            "3 kernels launched while it lived, latest first: await; mix",
            "gpushim: check failed: 1 overrun; no leaks",
        )

    def test_a_check_after_each_launch_names_the_kernel_and_its_launch(self):
        report = self.check(f"{GUARD} --check-launches on", "late_kernel")
        expected = {"culprit": "mix", "allocation": "late", "count": 1}
        self.assert_findings(report, OVERRUN | expected)
        launch = report["findings"][0]["call"]["frames"]
        self.assertEqual([frame["function"] for frame in launch[:2]], ["mix", "late_kernel"])

    def test_blocks_are_read_at_exit_and_before_their_context_ends(self):
        for ending, guarded in (0, 2), (1, 3), (2, 2):
            with self.subTest(ending):
                report = self.check(GUARD, f"unfreed {ending}")
                live = OVERRUN | {"offset": 355, "allocation": "live", "count": 1}
                self.assert_findings(report, live, STALE | {"offset": 99, "count": 1})
                self.assertEqual(report["hunt"]["guarded_blocks"], guarded)
                self.assertEqual(self.unchecked(report), {})

    def test_the_quarantine_holds_1024_blocks(self):
        stacks = {"allocation": "victim", "free": "its free", "offset": 40, "kernels": ["mix"]}
        self.assert_findings(self.check(GUARD, "write_freed 1023 16"), STALE | stacks)
        self.assert_findings(self.check(GUARD, "write_freed 1024 16", status=0))

    def test_and_256_mib(self):
        self.assert_findings(self.check(GUARD, f"write_freed 1 {256 * MIB}", status=0))

    def test_a_block_is_read_as_it_leaves_and_is_then_as_new(self):
        report = self.check(GUARD, "write_then_leave")
        self.assert_findings(report, STALE | {"offset": 7, "count": 1})

    def test_the_quarantine_gives_way_when_memory_runs_out(self):
        report = self.check(GUARD, "pressure", SIM_MEMORY_MIB="16")
        self.assert_findings(report, STALE | {"offset": 5 * MIB})

    def test_bad_copies_get_the_bare_driver_s_error(self):
        report = self.check(GUARD, "copies")
        bare = self.tool("copies", tool=BUGS, env=SIMULATED).stdout
        self.assertEqual((report["stdout"], bare), ("1\n" * 5, "1\n" * 5))
        past = {"type": "copy-past-end", "allocation": "copied", "size": 1000}
        self.assert_findings(
            report,
            past | {"call": "to", "offset": 0, "length": 1001},
            past | {"call": "from", "offset": 999, "length": 2},
            past | {"call": "set", "offset": 4, "length": 1000},
            {"type": "copy-of-freed", "call": "stale", "free": "freed before the copy"},
            past | {"call": "rows", "length": 1100},
        )
        self.assertEqual(mark(report["findings"][0]), "to")

    def test_threads(self):
        clean = self.check(GUARD, "threads", status=0)
        self.assertEqual(clean["hunt"]["verdict"], "no stray write in 80 guarded blocks")
        self.assert_findings(self.check(GUARD, "threads 1"), OVERRUN | {"offset": 64, "count": 4})

    def test_a_capture_survives_and_what_went_unchecked_is_told(self):
        report = self.check(GUARD, "unchecked", status=0)
        expected = {"managed": ("kind", 1), "inside": ("no_guard", 1), "before": ("busy", 1)}
        self.assertEqual(self.unchecked(report), expected)
        self.assert_says(
            report["stderr"], "1 managed block from unchecked", "1 guarded block, 3 unchecked"
        )

    def test_a_fault_leaves_blocks_unchecked(self):
        self.assertEqual(self.unchecked(self.check(GUARD, "faulted")), {"faulted": ("busy", 1)})

    def test_a_hunt_that_checked_nothing_does_not_pass(self):
        for flags, scenario in (GUARD, "only_managed"), (f"{GUARD} --pool off", "sizes 8"):
            report = self.check(flags, scenario, status=24)
            self.assert_says(report["stderr"], "check failed: no block's guard was checked")

    def test_a_rule_hides_findings_of_its_own_type_only(self):
        self.write("rules", "leak:unfreed\nOverrun: ^unfreed$\nwrite-after-free:elsewhere\n")
        self.assert_findings(self.check(f"{GUARD} --suppressions rules", "unfreed"), STALE)
        self.write("rules", "overrun:^mix$\n")
        flags = f"{GUARD} --check-launches on --suppressions rules"
        report = self.check(flags, "late_kernel", status=0)
        self.assertEqual(
            [found["suppression"] for found in report["hunt"]["suppressed"]], ["^mix$"]
        )
        self.assert_says(report["stderr"], "1 finding suppressed, no other stray write")

    def test_junit_and_sarif_have_both_stacks_and_no_baseline_excuses_a_finding(self):
        self.check(f"{GUARD} -o r.xml -o r.sarif --write-baseline base", "write_freed")
        self.assertFalse((self.directory / "base").exists())
        lines = [
            SOURCE.index(line) + 1 for line in SOURCE if line.endswith(("victim */", "its free */"))
        ]

        (case,) = ElementTree.parse(self.directory / "r.xml").findall(".//testcase[failure]")
        self.assertEqual(case.get("classname"), "gpushim.write-after-free")
        self.assertEqual(case.get("line"), str(lines[0]))
        self.assertRegex(case[0].text, rf"\nFreed:\n  write_freed at .*bugs.c:{lines[1]}\n")

        log = json.loads((self.directory / "r.sarif").read_text())
        check_sarif(self, log)
        (run,) = log["runs"]
        (result,) = run["results"]
        self.assertEqual(run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"], STALE["type"])
        places = [stack["frames"][0]["location"]["physicalLocation"] for stack in result["stacks"]]
        self.assertEqual([place["region"]["startLine"] for place in places], lines)

    def test_without_the_check_the_list_is_empty(self):
        report = self.check("", "sizes 1", status=0)
        self.assertEqual((report["findings"], report["hunt"]), ([], None))

    def test_time_after_a_finding_is_not_counted_as_allocating(self):
        self.assert_pauses_are_the_programs(f"{GUARD} --check-launches on", 23)


if __name__ == "__main__":
    unittest.main()
