"""NVTX ranges, opened through NVTX's own headers."""

import unittest

from harness import SHIM, ProcessTest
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

    def test_a_tool_that_the_driver_offers_gets_its_calls_while_it_is_announced(self):
        driver = self.place(PARTS / "libdriver-with-rival.so", "driver/libcuda.so.1")
        for uid, place, announces in (
            (0, "run/nvidia/nvtx", True),
            (0, "run/nvidia/nvtx/user.0", True),
            (0, "own/nvidia/nvtx", False),
            (1000, "run/nvidia/nvtx", True),
            (1000, "run/nvidia/nvtx/user.0", False),
            (1000, "own/nvidia/nvtx", True),
        ):
            with self.subTest(uid=uid, place=place):
                file = self.place("/dev/null", f"{place}/nvtx-cuda.yaml")
                env = {"FAKE_UID": uid, "FAKE_RUN": "run", "XDG_RUNTIME_DIR": "own"}
                report = self.record(RANGES, "environment", env=env, preload=[SHIM, driver])
                file.unlink()
                self.assertEqual("the rival saw range" in report["stdout"], announces)
                self.assertEqual(report["sites"][0]["range"], None if announces else "range")
                self.assert_totals(report, allocations=1)
                self.assertEqual(report["notes"], [])


if __name__ == "__main__":
    main()
