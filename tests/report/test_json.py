"""The JSON format, and how captures merge."""

import json
import unittest

from captures import KIB, Capture, ToolTest

A, B = [("/gone/app", 0x10)], [("/gone/app", 0x20)]
NO_TIMES = dict.fromkeys(
    ["duration_ns", "allocating_ns", "freeing_ns", "waiting_ns", "unsplit_frees"]
    + [f"staged_{way}load{count}" for way in ("up", "down") for count in ("s", "_bytes", "_ns")],
    0,
) | {"costs": []}


def pick(record, *keys):
    return tuple(record[key] for key in keys)


class JsonTest(ToolTest):
    def test_counts_add_up_and_a_peak_is_the_largest(self):
        first = Capture(pid=7, cache_hits=8, peak_live_bytes=300, peak_held_bytes=900)
        first.site(A, count=10, live=1, peak=3, device=1)
        first.site(A, count=1, device=0)
        first.kernel("_Z1kv", 5)
        second = Capture(pid=3, cache_hits=1, peak_live_bytes=500, peak_held_bytes=600)
        second.module("/gone/other")
        second.site(A, count=4, reclaimed=2, peak=2, device=1)
        second.site(A, kind="pinned", size=8, device=-1)
        second.kernel("_Z1kv", 2)
        second.kernel("never_ran", 0)

        report = self.json(first, second)
        self.assertEqual(pick(report, "version", "complete", "incomplete_reasons"), (1, True, []))
        self.assertEqual(
            report["totals"],
            {
                "allocations": 16,
                "bytes": 15 * KIB + 8,
                "frees": 13,
                "cache_hits": 9,
                "launches": 7,
                "live_bytes": KIB,
                "live_blocks": 1,
                "peak_live_bytes": 500,
                "peak_held_bytes": 900,
                "leaked_blocks": 3,
                "leaked_bytes": 3 * KIB,
                "unproven_blocks": 0,
                "unproven_bytes": 0,
                "suppressed_blocks": 0,
                "suppressed_bytes": 0,
                "objects": 0,
                "live_objects": 0,
                "leaked_objects": 0,
                "leaked_object_bytes": 0,
                "unproven_objects": 0,
                "suppressed_objects": 0,
                "failed_allocations": 0,
                **NO_TIMES,
            },
        )
        keys = "kind", "devices", "pids", "allocations", "peak_live_bytes", "reclaimed_blocks"
        self.assertEqual(
            [pick(site, *keys) for site in report["sites"]],
            [("device", [0, 1], [3, 7], 15, 3 * KIB, 2), ("pinned", [], [3], 1, 8, 0)],
        )
        self.assertEqual(
            [pick(row, "kind", "device", "allocations") for row in report["kinds"]],
            [("device", 0, 1), ("device", 1, 14), ("pinned", None, 1)],
        )
        self.assertEqual(report["kernels"], [{"name": "k()", "launches": 7}])

    def test_what_is_live_survives_json_and_is_inferred_for_a_released_report(self):
        capture = Capture()
        capture.site(A, count=9, live=2, reclaimed=3)
        capture.site(B, count=5, live=4, kind="stream", size=0)
        report = self.json(capture)
        live = "live_bytes", "live_blocks"
        self.assertEqual([pick(site, *live) for site in report["sites"]], [(2 * KIB, 2), (0, 4)])
        self.assertEqual(pick(report["totals"], *live, "live_objects"), (2 * KIB, 2, 4))

        self.write("new.json", json.dumps(report))
        for record in (*report["sites"], report["totals"]):
            del record["live_bytes"], record["live_blocks"]
        self.write("released.json", json.dumps(report))
        for source in (capture, "new.json", "released.json"):
            diff = json.loads(self.tool("diff", "--format", "json", Capture(), source).stdout)
            found = sorted(pick(change["new"], *live) for change in diff["changes"])
            self.assertEqual(found, [(0, 4), (2 * KIB, 2)])

    def test_process(self):
        capture = Capture(
            ["./app", "two words", "it's", ""],
            rank=3,
            exit_status=4,
            wait=1,
            wait_reason=b"of pinned memory",
            pool_reason=b"the driver is old",
            barrier_frees=5,
            waited_frees=6,
        )
        self.assertEqual(
            self.json(capture)["processes"],
            [
                {
                    "pid": 100,
                    "command": r"./app 'two words' 'it'\''s' ''",
                    "host": "node1",
                    "rank": 3,
                    "exit_status": 4,
                    "driver_version": 13000,
                    "wait": "wait",
                    "wait_reason": "of pinned memory",
                    "pool_reason": "the driver is old",
                    "barrier_frees": 5,
                    "waited_frees": 6,
                    "cache_flushes": 0,
                    "allocations": 0,
                    "bytes": 0,
                    "peak_live_bytes": 0,
                    "peak_pooled_bytes": 0,
                    "leaked_blocks": 0,
                    "leaked_bytes": 0,
                    "leaked_objects": 0,
                    "footprint": {"devices": [], "driver_took": [], "unexplained_bytes": None},
                    "timeline": None,
                    "out_of_memory": None,
                    **NO_TIMES,
                }
            ],
        )

    def test_bad_frees_merge_and_name_their_site(self):
        captures = Capture(pid=1), Capture(pid=2)
        for capture in captures:
            capture.bad_free(B, capture.site(A), misuse=0, count=2)
        captures[0].bad_free(B, misuse=4, code=201)
        report = self.json(*captures)
        self.assertEqual(
            [pick(bad, "misuse", "code", "count", "site") for bad in report["bad_frees"]],
            [("double_free", 1, 4, report["sites"][0]["id"]), ("unknown_address", 201, 1, None)],
        )
        self.assertEqual(report["bad_frees"][0]["frames"][0]["offset"], 0x20)

    def test_every_gap_makes_it_incomplete(self):
        reports = [self.json(Capture(gaps=1 << bit)) for bit in (*range(7), 31)]
        reports.append(self.json(Capture(state=0)))
        self.assertEqual({report["complete"] for report in reports}, {False})
        self.assertEqual(len({tuple(report["incomplete_reasons"]) for report in reports}), 9)

    def test_a_reason_names_its_processes(self):
        captures = Capture(pid=1), Capture(pid=2, gaps=2), Capture(pid=3, gaps=2, notes=4)
        captures[2].header["fault_code"] = 700
        report = self.json(*captures)
        self.assertEqual(
            report["incomplete_reasons"],
            ["pid 2 and 1 more: some allocations or frees bypassed gpushim"],
        )
        self.assertEqual(
            report["notes"],
            ["pid 3: a kernel faulted, and later CUDA calls, frees included, failed (error 700)"],
        )

    def test_text_stays_text(self):
        nasty, shown = b"\x1b[2J\xff\xc2\x9b\xe2\x80\xae\n", r"\x1b[2J\xff\xc2\x9b\xe2\x80\xae\x0a"
        capture = Capture([nasty], host=nasty, pool_reason=nasty)
        capture.site([(b"/" + nasty, 1)], live=1)
        capture.kernel(nasty)
        capture.kernel("größe", 2)
        report = self.json(capture)
        self.assertEqual(pick(report["processes"][0], "command", "host"), (f"'{shown}'", shown))
        self.assertEqual(report["sites"][0]["frames"][0]["module"], "/" + shown)
        self.assertEqual([kernel["name"] for kernel in report["kernels"]], ["größe", shown])
        self.assertTrue(self.text(capture).replace("\n", "").isprintable())


if __name__ == "__main__":
    unittest.main()
