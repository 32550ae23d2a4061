"""Why memory ran out, where the time went and who held the peak, from forged captures."""

import unittest

from captures import GIB, KIB, MIB, MS, SECOND, SLOTS, Capture
from programs import ProgramTest

SOURCE = """\
void keep(void) { probe(1);
    probe(2); }
void make_table(void) { probe(3); }
int main(void) {
    keep();
    make_table();
}
"""

OUT_OF_MEMORY = """\
gpushim: ./app (pid 100)

Out of memory, 2.5 s into the run
  Request      4.0 GiB of device memory, by keep at app.c:1
      keep  app.c:1
      main  app.c:5

Memory of GPU 0: 16.0 GiB
  13.0 GiB   81.2%  live blocks
   256 MiB    1.5%  their padding
   768 MiB    4.6%  the rest: the context, other processes, the driver's rounding
   2.0 GiB   12.5%  free

Outstanding allocations, largest first
  12.0 GiB in 3 blocks, 5.0 ms to 2.0 s old  keep at app.c:1
      keep  app.c:1
      main  app.c:5
   1.0 GiB in 1 block, 2.4 s old             make_table at app.c:3
      make_table  app.c:3
      main        app.c:6

gpushim: the program gets its error code; later failures are only counted
"""


def somewhere(number):
    return [(None, number)]


class AnswerTest(ProgramTest):
    def compiled_stacks(self):
        self.build("app.c", SOURCE)
        return dict(self.stacks())

    def out_of_memory_report(self, capture, **more):
        with open(self.directory / self.write("short", capture), "rb") as file:
            return self.tool("out-of-memory-report", stdin=file, **more)

    def field(self, label, *arguments):
        """A field of the text, with its lines joined."""
        text = self.text(*arguments).replace("\n" + " " * 15, " ")
        return text.split(f"\n  {label:13}")[1].splitlines()[0]


class OutOfMemoryTest(AnswerTest):
    def test_at_once_and_in_the_end(self):
        stacks, capture = self.compiled_stacks(), Capture()
        table = capture.site(stacks[3], size=GIB)
        keep, again = (capture.site(stacks[1], count=2, size=4 * GIB) for _ in range(2))
        holders = [
            (table, 1, GIB, 2400 * MS, 2400 * MS),
            (keep, 2, 8 * GIB, 2 * SECOND, SECOND),
            (again, 1, 4 * GIB, 5 * MS, 5 * MS),
        ]
        memory = {"total": 16 * GIB, "free": 2 * GIB, "live": 13 * GIB, "padding": 256 * MIB}
        capture.out_of_memory(stacks[1], 4 * GIB, holders, count=7, at_ns=2500 * MS, **memory)
        self.assertEqual(self.out_of_memory_report(capture).stdout, OUT_OF_MEMORY)

        self.assertEqual(
            self.field("Failed", capture),
            "7 allocations ran out of memory; the first: 4.0 GiB of device memory, "
            "by keep at app.c:1",
        )
        self.assertNotIn("Outstanding", self.text(capture))
        self.assertIn("Outstanding", self.text(capture, "--all"))

        report = self.json(capture)
        found = report["processes"][0]["out_of_memory"]
        self.assertEqual(found["frames"][found["headline"]]["function"], "keep")
        self.assertEqual((found["requested_bytes"], found["other_bytes"]), (4 * GIB, 768 * MIB))
        self.assertEqual(
            [(holder["site"], holder["bytes"]) for holder in found["holders"]],
            [(report["sites"][0]["id"], 12 * GIB), (report["sites"][1]["id"], GIB)],
        )
        self.assertEqual((found["count"], report["totals"]["failed_allocations"]), (7, 7))
        self.assertTrue(report["gate"]["passed"])

    def test_what_is_unknown_is_not_made_up(self):
        capture = Capture(gaps=2)
        capture.out_of_memory(requested=0, kind="array", device=-1)
        text = self.out_of_memory_report(capture).stdout
        self.assertIn("Request      array memory, by (no stack)\n", text)
        self.assertIn("may hold more than is listed", text)
        self.assertNotIn("free\n", text)
        found = self.json(capture)["processes"][0]["out_of_memory"]
        for key in "requested_bytes", "device", "total_bytes", "other_bytes", "free_bytes":
            self.assertIsNone(found[key], key)

    def test_the_earliest_of_several_processes_is_named(self):
        late, early = Capture(rank=0, start_ns=SECOND), Capture(rank=1)
        late.out_of_memory(requested=MIB, at_ns=MS)
        early.out_of_memory(requested=GIB, at_ns=2 * MS)
        self.assertIn("the first, in rank 1: 1.0 GiB", self.field("Failed", late, early))

    def test_a_capture_without_one_is_refused(self):
        self.assertEqual(
            self.out_of_memory_report(Capture(), status=2).stderr,
            "gpushim: standard input: the capture has no allocation that ran out of memory\n",
        )


class TimeTest(AnswerTest):
    def timed(self, **header):
        times = {"start_ns": SECOND, "end_ns": 3 * SECOND, "allocating_ns": 100 * MS}
        capture = Capture(**(times | {"freeing_ns": 900 * MS} | header))
        capture.site(count=50)
        return capture

    def test_waiting_is_apart(self):
        capture = self.timed(waiting_ns=600 * MS)
        self.assertEqual(
            self.field("Time", capture),
            "100 ms allocating and 300 ms freeing: 20.0% of the run's 2.0 s 600 ms more (30.0%) "
            "waiting for the GPU in frees",
        )
        totals = self.json(capture, self.timed())["totals"]
        keys = "duration_ns", "allocating_ns", "freeing_ns", "waiting_ns"
        self.assertEqual([totals[key] for key in keys], [4 * SECOND, 200 * MS, 1200 * MS, 600 * MS])

    def test_staged_copies_have_their_bytes_and_rate(self):
        capture = self.timed().speed(uploads=(3, 100 * MS, 3 * GIB))
        self.assertEqual(self.field("Copies", capture), "staged 3.0 GiB in 3 uploads at 32.2 GB/s")
        self.assertEqual(self.json(capture, capture)["totals"]["staged_upload_bytes"], 6 * GIB)

    def test_only_a_large_and_repeated_cost_gets_advice(self):
        costs = {"managed": (20, 100 * MS), "array": (19, SECOND), "vmm": (1000, 99 * MS)}
        (advice,) = self.json(self.timed().speed(**costs))["advice"]
        self.assertIn("100 ms (5.0%) went to managed memory. gpushim does not pool it", advice)
        self.assertEqual(self.field("Slow", self.timed().speed(**costs)), advice)

    def test_advice_names_the_cause(self):
        refilled = self.timed().speed(refills=(50, SECOND), **{"async": (100, SECOND)})
        (advice,) = self.json(refilled)["advice"]
        self.assertIn("release threshold is 0", advice)
        unpooled = self.timed(pool_reason=b"GPUSHIM_POOL is off").speed(device=(100, SECOND))
        self.assertIn("The pool was off", self.field("Slow", unpooled))

    def test_waiting_that_was_not_measured_is_not_denied(self):
        self.assertEqual(
            self.field("Time", self.timed(unsplit_frees=50, freeing_ns=3900 * MS)),
            "100 ms allocating and 3.9 s freeing: 200% of the run's 2.0 s, summed over threads "
            "the time freeing may include waits for the GPU, in 50 frees",
        )

    def test_churn_is_many_allocations_and_few_live(self):
        capture = Capture()
        for number, (count, peak) in enumerate([(1000, 2), (99, 1), (1000, 51)]):
            capture.site(somewhere(number), count, size=MIB >> 4 * number, peak=peak, lifetime=4096)
        sites = self.json(capture)["sites"]
        self.assertEqual([site["churns"] for site in sites], [True, False, False])
        self.assertIn("than 2 live in one process", self.field("Churn", capture, Capture(pid=2)))
        self.assertEqual((sites[0]["typical_bytes"], sites[0]["typical_lifetime_ns"]), (MIB, 4096))


class PeakTest(AnswerTest):
    def test_shares_are_those_of_the_largest_process(self):
        small = Capture(pid=1, peak_live_bytes=3 * KIB)
        large = Capture(pid=2, peak_live_bytes=5 * KIB)
        small.site(somewhere(1), count=30, at_peak=3)
        large.site(somewhere(2), count=20, live=3, at_peak=1)
        large.site(somewhere(3), count=10, live=4)  # unchanged since before the peak
        for order in (small, large), (large, small):
            report = self.json(*order)
            self.assertEqual([s["bytes_at_peak"] for s in report["sites"]], [0, KIB, 4 * KIB])
            self.assertEqual(report["processes"][report["peak_process"]]["pid"], 2)
        self.assertIn("Held by (peak of pid 2)\n      4.0 KiB   80.0%", self.text(small, large))

    def test_every_view_adds_up_to_the_peak(self):
        stacks, capture = self.compiled_stacks(), Capture(peak_live_bytes=31 * KIB)
        capture.site(stacks[1], at_peak=1, range="load")
        capture.site(stacks[1], at_peak=2, range="step\x1b")
        capture.site(stacks[2], at_peak=4)
        capture.site(stacks[3], at_peak=8, range="load", live=1)
        capture.site(at_peak=16)
        here = str(self.directory)
        for by, expected in {
            "function": [(None, 16), ("make_table", 8), ("keep", 7)],
            "file": [(None, 16), (f"{here}/app.c", 15)],
            "module": [(None, 16), (f"{here}/app", 15)],
            "range": [(None, 20), ("load", 9), ("step\\x1b", 2)],
        }.items():
            groups = self.json(capture, "--by", by)["groups"]
            self.assertEqual([(g["name"], g["bytes_at_peak"] // KIB) for g in groups], expected)
        self.assertIn(
            "  At the peak   Share  Allocations     Bytes    Leaked  NVTX range\n"
            "     20.0 KiB   64.5%            2   2.0 KiB         -  (no range)\n"
            "      9.0 KiB   29.0%            2   2.0 KiB   1.0 KiB  load\n"
            "  ... and 1 more, with 2.0 KiB at the peak\n",
            self.text(capture, "--by", "range", "--top", "2"),
        )
        self.assertIn('make_table at app.c:3 in "load"\n', self.text(capture, "--by", "site"))
        self.assertIn("  ... and 2 more, with 3.0 KiB at the peak\n", self.text(capture))
        self.assert_refused(
            "--by colour is not valid: expected site, line, function, file, module or range",
            *("report", "--by", "colour", capture),
        )

    def test_a_long_quiet_end_loses_no_peak(self):
        capture = Capture(end_ns=100 * SECOND, live_bytes=1, held_bytes=2)
        capture.site()
        capture.timeline([(700, 800) if i == 300 else (100, 200) for i in range(400)])
        timeline = self.json(capture)["processes"][0]["timeline"]
        self.assertEqual(timeline["step_ns"], 256 * MS)
        self.assertEqual(timeline["live_bytes"], [100, 700] + [1] * 389)
        self.assertEqual(timeline["held_bytes"], [200, 800] + [2] * 389)
        self.assertEqual(
            self.field("Timeline", capture),
            "#" + "." * 39 + "  over 100 s, with the peak at 256 ms",
        )

    def test_version_1_shows_growth_by_its_peaks(self):
        def bits(numbers):
            return sum(1 << number for number in numbers)

        steady, in_steps, warm_up = range(64), range(0, 64, 6), range(16)
        random_sizes = 0, 1, 2, 3, 5, 8, 15, 30, 60
        capture = Capture(version=1)
        capture.timeline([(1, 1)] * SLOTS)
        for number, rises in enumerate([steady, in_steps, warm_up, random_sizes]):
            capture.site(somewhere(number), 9, MIB >> number, peak=8, rises=bits(rises))
        grows = [site["grows"] for site in self.json(capture)["sites"]]
        self.assertEqual(grows, [True, True, False, False])
        self.assertIn("grew by 8.0 MiB", self.field("Growth", capture))

        slow_start = Capture(version=1)
        slow_start.timeline([(0, 0)] * 384 + [(1, 1)] * 128)
        slow_start.site(rises=bits(range(48, 64)))
        self.assertTrue(self.json(slow_start)["sites"][0]["grows"])


if __name__ == "__main__":
    unittest.main()
