"""Julia's compiled frames, with the simulated driver called through ccall."""

import unittest

from harness import ProcessTest
from interpreters import CALLERS, HERE, by_size, find_julia, headline, main, marked, place

SCENES = HERE / "scenes.jl"
JULIA = find_julia()


def at(function, mark):
    return [function, str(SCENES), marked(SCENES, mark)]


def own_frames(site):
    return [place(frame) for frame in site["frames"] if frame["file"] == str(SCENES)]


@unittest.skipUnless(JULIA, "no Julia: run scripts/setup")
class Julia(ProcessTest):
    def test_compiled_frames_have_their_function_file_and_line(self):
        command = JULIA, "--startup-file=no", "--threads=3", SCENES, CALLERS
        report = self.record(*command, env={"HOME": self.directory})
        self.assertEqual(report["stdout"], "true\n")
        self.assert_totals(report, allocations=15)
        self.assertTrue(report["complete"], report["incomplete_reasons"])
        self.assertEqual(report["processes"][0]["pool_reason"], "")
        sites = by_size(report)
        leak = [at("inlined", "inlined"), at("leak", "leak")]
        for size, callers in {
            1001: [at("two_lines", "first"), at("main", "main")],
            1002: [at("two_lines", "second"), at("main", "main")],
            1003: [at("large_frames", "large")] * 6 + [at("main", "main large")],
            1004: [at("through_base", "dynamic"), at("main", "main dynamic")],
            1007: [at("called_back", "called back"), at("main", "main calls")],
        }.items():
            self.assertEqual(own_frames(sites[size]), leak + callers, size)
            self.assertEqual(headline(sites[size]), leak[0])
        for size in 1005, 2000:
            self.assertEqual(own_frames(sites[size])[:3], [*leak, at("in_task", "task")])
        self.assertEqual(sites[2000]["allocations"], 8)
        self.assertEqual(own_frames(sites[1006]), [])
        self.assertIn("exec_options", [frame["function"] for frame in sites[1001]["frames"]])


if __name__ == "__main__":
    main()
