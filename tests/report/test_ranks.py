"""The merged report's rows, and the rank that stands out."""

import unittest

from captures import KIB, MIB, Capture, ToolTest


def rank(number, count=100, peak=MIB, live=0, **header):
    capture = Capture(rank=number, pid=7, host=b"node%d" % number, peak_live_bytes=peak, **header)
    capture.site(count=count, live=live)
    return capture


class RanksTest(ToolTest):
    def table(self, *arguments):
        return self.text(*arguments).split("\n\n")[1].splitlines()

    def test_a_row_for_each_rank(self):
        job = [rank(3), rank(1), rank(2, live=4), rank(0, count=101)]
        self.assertEqual(
            self.table(*job),
            [
                "  Rank  Allocations     Bytes      Peak    Leaked  Host",
                "     0          101   101 KiB   1.0 MiB         -  node0 (pid 7)",
                "     1          100   100 KiB   1.0 MiB         -  node1 (pid 7)",
                "     2          100   100 KiB   1.0 MiB   4.0 KiB  node2 (pid 7)",
                "     3          100   100 KiB   1.0 MiB         -  node3 (pid 7)",
                "  Rank 2 stands out: it leaked 4.0 KiB, and the median is 0 B",
            ],
        )
        report = self.json(*job)
        self.assertEqual(len(report["sites"]), 1)
        self.assertEqual(
            [(p["rank"], p["allocations"], p["leaked_bytes"]) for p in report["processes"]],
            [(3, 100, 0), (1, 100, 0), (2, 100, 4 * KIB), (0, 101, 0)],
        )
        self.assertEqual(
            report["outlier"], {"rank": 2, "measure": "leaked_bytes", "value": 4 * KIB, "median": 0}
        )

    def test_what_makes_a_rank_stand_out(self):
        for odd, reason in [
            ({"state": 0, "live": 50}, "it did not reach its exit"),
            ({"live": 3, "peak": 9 * MIB}, "it leaked 3.0 KiB, and the median is 1.0 KiB"),
            ({"peak": 2 * MIB, "count": 900}, "its peak is 2.0 MiB, and the median is 1.0 MiB"),
            ({"count": 10}, "it made 10 allocations, and the median is 100"),
        ]:
            job = rank(0, live=1), rank(1, **{"live": 1} | odd), rank(2, live=1)
            self.assertEqual(self.table(*job)[-1], f"  Rank 1 stands out: {reason}")
        job = rank(0, live=1), rank(1, count=120), rank(2, live=1), Capture(peak_live_bytes=1 << 40)
        self.assertEqual(self.table(*job)[-1], "  No rank stands out")
        self.assertIsNone(self.json(*job)["outlier"])

    def test_hidden_leaks_make_no_rank_stand_out(self):
        job = [rank(0), rank(1)]
        job[1].site([("/gone/libvendor.so", 16)], live=1)
        self.assertEqual(self.json(*job)["outlier"]["rank"], 1)
        self.write("rules", "leak:libvendor")
        self.assertIsNone(self.json(*job, "--suppressions=rules")["outlier"])

    def test_missing_ranks_are_named(self):
        for numbers, notes in [
            ((0, 1, 1, 2), []),
            ((5, 5), []),
            ((2, 0), ["rank 1 left no capture"]),
            ((1, 2, 6), ["rank 0 left no capture, nor did 3 more"]),
        ]:
            found = self.json(*map(rank, numbers))["notes"]
            self.assertEqual([note.split(":")[0] for note in found], notes)

    def test_a_large_job_keeps_the_odd_rank_in_view(self):
        job = [rank(number, count=1 if number == 37 else 100) for number in range(40)]
        table = self.table(*job)
        self.assertEqual([row.split()[0] for row in table[15:17]], ["14", "37"])
        self.assertEqual(table[17], "  ... and 24 more ranks")
        self.assertEqual(
            [int(row.split()[0]) for row in self.table("--all", *job)[1:-1]], [*range(40)]
        )


if __name__ == "__main__":
    unittest.main()
