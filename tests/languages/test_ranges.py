"""NVTX ranges, opened through NVTX's own headers."""

import unittest

from harness import ProcessTest
from interpreters import PARTS, by_size, main

RANGES = PARTS / "ranges"
OTHERS = "(other ranges)"


@unittest.skipUnless(RANGES.exists(), "no NVTX headers: run scripts/setup")
class Ranges(ProcessTest):
    def test_the_innermost_range_labels_an_allocation(self):
        report = self.record(RANGES, "nested")
        self.assertEqual(report["stdout"], self.bare(RANGES, "nested").stdout)
        self.assertEqual(
            {size: site["range"] for size, site in by_size(report).items()},
            {
                1001: "before CUDA",
                1002: "größe <😀>",
                1003: None,
                1004: "left open",
                1005: "before CUDA",
                1006: "registered",
                1007: "wide, registered",
                1008: "wide, registered",
                1009: "x" * 239,
                1010: "second turn",
                1011: None,
            },
        )

    def test_labels_and_nesting_are_bounded_and_nothing_is_lost(self):
        report = self.record(RANGES, "many")
        self.assert_totals(report, allocations=2002)
        self.assertEqual(len({site["range"] for site in report["sites"]}), 1024)
        labels = {site["bytes"]: site["range"] for site in report["sites"]}
        self.assertEqual(
            [labels[size] for size in (1000000, 1001, 978)], [OTHERS, "outermost", OTHERS]
        )

    def test_the_program_sees_its_own_environment(self):
        report = self.record(RANGES, "environment")
        self.assertEqual((report["stdout"], report["sites"][0]["range"]), ("1 1\n", "range"))

    def test_a_tool_that_the_user_named_gets_its_calls(self):
        env = {"NVTX_INJECTION64_PATH": PARTS / "librival.so"}
        self.assertIn(
            "the rival saw range", self.same_as_bare(RANGES, "environment", env=env).stdout
        )


if __name__ == "__main__":
    main()
