"""The text report, and the exit report that prints it."""

import os
import pty
import subprocess
import unittest

from captures import KIB, MIB, MS, TOOL, Capture, clean_environment
from programs import ProgramTest

SOURCE = """\
void step(void) { probe(1); }
void make_table(void) { probe(2); }
void release(void) { probe(3); }
int main(void) {
    step();
    make_table();
    release();
    probe(4);
}
"""

EXPECTED = """\
gpushim: ./app --steps 1000 (pid 100)
  Allocations  1,005, 1.2 GiB in all; cache hit rate 99.3%
  Kinds        1,001 device (1.2 GiB), 4 pinned (4.0 KiB)
  Frees        1,001; 1 waited for the GPU because the program called cuMemHostAlloc
  Peak         6.5 MiB live, 8.0 MiB held with cache and padding
  Timeline     ____++++++++++++++++########++++++++++++  over 1.0 s, with the peak at 500 ms
  Time         3.0 ms allocating and 9.0 ms freeing: 1.2% of the run's 1.0 s
               40 ms more (4.0%) waiting for the GPU in frees
  Launches     1,012

  Allocations     Bytes      Peak     Size Lifetime  Top sites
        1,000   1.2 GiB   2.5 MiB  1.2 MiB   2.0 ms  step at app.c:1
            1   4.0 MiB   4.0 MiB  4.0 MiB        -  make_table at app.c:2
            4   4.0 KiB   3.0 KiB  1.0 KiB        -  main at app.c:8 [pinned]

  At the peak   Share  Held by
      4.0 MiB   61.5%  make_table at app.c:2
      2.5 MiB   38.4%  step at app.c:1

  Churn        step at app.c:1: 1,000 allocations of 1.2 MiB, never more than 2 live

     Launches  Top kernels
        1,000  scale [float]
           10  scale [double]
            2  (graph launch)

Bad frees
  Double free (error 1, 2 times): release at app.c:3
      release  app.c:3
      main     app.c:7
    The block came from step at app.c:1

Leaks, largest first
   4.0 MiB in 1 block   make_table at app.c:2
      make_table  app.c:2
      main        app.c:6
   3.0 KiB in 3 blocks  main at app.c:8 [pinned]
      (2 of them never freed, but reclaimed when the context ended)

gpushim: 2 bad frees; leaked 4.0 MiB in 4 blocks
"""


def crowded():
    capture = Capture(["./app", "x" * 500])
    for i in range(1, 101):
        frames = [("/gone/" + "lib" * 30, 1000 * i + depth) for depth in range(30)]
        capture.site(frames, count=2, size=i * KIB, live=1)
        capture.kernel(f"kernel_{'long' * 50}_{i}", i)
    return capture


class TextTest(ProgramTest):
    def test_whole_report(self):
        self.build("app.c", SOURCE)
        stacks = dict(self.stacks())
        capture = Capture(
            ["./app", "--steps", "1000"],
            cache_hits=998,
            barrier_frees=1000,
            waited_frees=1,
            wait=1,
            wait_reason=b"the program called cuMemHostAlloc",
            peak_live_bytes=13 * MIB // 2,
            peak_held_bytes=8 * MIB,
            end_ns=1000 * MS,
            allocating_ns=3 * MS,
            freeing_ns=49 * MS,
            waiting_ns=40 * MS,
        )
        live = [0] + [4 * MIB] * 4 + [13 * MIB // 2] * 2 + [4 * MIB] * 3
        capture.timeline([(size, 8 * MIB) for size in live], 100 * MS)
        churn = capture.site(
            stacks[1], count=1000, size=1280 * KIB, peak=2, at_peak=2, lifetime=2 * MS
        )
        capture.site(stacks[2], size=4 * MIB, live=1)
        capture.site(stacks[4], count=4, live=1, reclaimed=2, peak=3, kind="pinned", at_peak=0)
        capture.bad_free(stacks[3], churn, count=2)
        capture.kernel("_Z5scaleIfEvPT_i", 1000)
        capture.kernel("_Z5scaleIdEvPT_i", 10)
        capture.kernel("(graph launch)", 2)
        self.assertEqual(self.text(capture), EXPECTED)
        self.assertEqual(self.exit_report(capture, status=23), EXPECTED)

    def test_sites_behind_one_helper_name_their_callers(self):
        self.build("app.c", "void get(int n) { probe(n); }\nint main() { get(1);\nget(2); }")
        text = self.text(self.record())
        self.assertIn("1 B        -  get at app.c:1 from app.c:2\n", text)
        self.assertIn("2 B        -  get at app.c:1 from app.c:3\n", text)

    def test_an_unrolled_loop_is_one_leak(self):
        source = "int main() {\n#pragma GCC unroll 4\nfor (int i = 0; i < 4; i++) probe(8); }"
        self.build("app.c", source, "gcc -g -O2")
        self.assertIn(
            "first\n      32 B in 4 blocks  main at app.c:3\n\n", self.text(self.record())
        )

    def test_only_a_whole_record_of_allocations_says_no_leaks(self):
        def verdict(live=0, **header):
            capture = Capture(**header)
            capture.site(count=3, live=live)
            return self.verdict(capture)

        self.assertEqual(verdict(), "no leaks in 3 allocations")
        self.assertEqual(verdict(gaps=2), "the record is incomplete, so leaks cannot be ruled out")
        self.assertEqual(verdict(state=0), "the record is incomplete, so leaks cannot be ruled out")
        self.assertEqual(verdict(1, gaps=2), "leaked 1.0 KiB in 1 block; the record is incomplete")
        self.assertEqual(
            verdict(1, state=0),
            "the record is incomplete; it ends with 1.0 KiB in 1 block still allocated",
        )
        self.assertEqual(
            self.verdict(Capture()), "saw no allocation, so nothing was checked for leaks"
        )

    def test_a_crashed_process_proves_no_leak(self):
        exited, crashed = Capture(pid=1), Capture(pid=2, state=0)
        exited.site(live=1)
        crashed.site(count=5, live=5)
        self.assertNotIn("Leak", self.text(crashed))
        text = self.text(exited, crashed)
        self.assertIn("freed these later)\n   5.0 KiB in 5 blocks  (no stack)\n", text)
        self.assertIn("largest first\n   1.0 KiB in 1 block  (no stack)\n", text)

    def test_one_screen_says_what_it_left_out(self):
        lines = self.text(crowded()).splitlines()
        self.assertLessEqual(len(lines), 50)
        self.assertLessEqual(max(len(line) for line in lines if "/gone/" not in line), 100)
        for line in [
            "  ... and 94 more sites, with 188 allocations of 8.7 MiB in all",
            "  ... and 95 more kernels, with 4,560 launches",
            "  ... and 92 more sites, with 4.2 MiB in 92 blocks",
            "  To see all   gpushim report --all 1.gpushim",
        ]:
            self.assertIn(line, lines)

    def test_all_and_top(self):
        text = self.text(crowded(), "--all")
        self.assertEqual((text.count(" in 1 block "), text.count("...")), (100, 0))
        self.assertEqual(self.text(crowded(), "--top", "2").count(" in 1 block "), 2)

    def test_the_top_site_by_each_measure_is_shown(self):
        capture = crowded()
        capture.site([(None, 0xA)], count=999, size=1)
        capture.site([(None, 0xB)], count=500, size=KIB)
        capture.site([(None, 0xC)], count=1, size=101 * KIB)
        rows = self.text(capture, "--top", "3").split("Top sites\n")[1].splitlines()[:3]
        self.assertEqual([row.rpartition("+")[2] for row in rows], ["0xb", "0xc", "0xa"])

    def test_pool_off_and_devices(self):
        capture = Capture(pool_reason=b"GPUSHIM_POOL=off")
        capture.site(kind="async", device=1)
        self.assertEqual(
            self.text(capture).splitlines()[1:7],
            [
                "  Allocations  1, 1.0 KiB in all",
                "  Kinds        1 async on GPU 1 (1.0 KiB)",
                "  Frees        1, served by the driver",
                "  Peak         0 B live, 0 B held with cache and padding",
                "  Launches     0",
                "  Pool         off because GPUSHIM_POOL=off",
            ],
        )

    def test_exit_report_points_only_at_captures_that_are_kept(self):
        def hint(output):
            text = self.exit_report(crowded(), status=23, env={"GPUSHIM_OUTPUT": output})
            return text.splitlines()[-2].removeprefix("  To see all   ")

        again = "run again with GPUSHIM_OUTPUT=captures, then: gpushim report --all captures"
        self.assertEqual(hint(""), again)
        self.assertEqual(hint("/tmp/gpushim-run.abcdef"), again)
        self.assertEqual(hint("/my runs"), "gpushim report --all '/my runs'")

    def test_exit_report_ignores_bad_variables(self):
        text = self.exit_report(Capture(), env={"GPUSHIM_POOL": "maybe", "GPUSHIM_WHAT": "1"})
        self.assertEqual(text, self.text(Capture()))

    def test_colour_only_on_a_terminal(self):
        def coloured(**env):
            ours, theirs = pty.openpty()
            command = [TOOL, "report", self.directory / self.write("a", Capture())]
            subprocess.run(command, stdout=theirs, env=clean_environment(**env), check=True)
            text = os.read(ours, 4096)
            os.close(ours)
            os.close(theirs)
            return b"\033[" in text

        self.assertTrue(coloured(TERM="xterm"))
        self.assertFalse(coloured(TERM="xterm", NO_COLOR="1"))
        self.assertFalse(coloured(TERM="dumb"))


if __name__ == "__main__":
    unittest.main()
