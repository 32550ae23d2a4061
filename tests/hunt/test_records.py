"""What the tool makes of forged records: damage, several processes, libraries and the limit."""

import json
import shutil
import struct
import unittest

from captures import DIGEST, FINDING, HUNT, Capture
from github import check_sarif
from hunting import HuntTest


def run(*blocks, over_limit=0, **header):
    """Each block is the function that allocates it and its hash."""
    capture, sites = Capture(**header), {}
    capture.hunt("digest", over_limit=over_limit)
    for function, value in blocks:
        if function not in sites:
            frames = [capture.named_frame("main", "/app.py", 1 + len(sites), 1)]
            inner = ("/no/libcublas.so.13", 8) if function == "cublas" else None
            frames = [inner or capture.named_frame(function, "/app.py", 9, 8), frames[0]]
            sites[function] = [capture.site(frames), 0]
        capture.digest(sites[function][0], sites[function][1], value)
        sites[function][1] += 1
    return capture


class RecordsTest(HuntTest):
    def diff(self, old, new):
        for name, captures in ("old", old), ("new", new):
            shutil.rmtree(self.directory / name, ignore_errors=True)
            for number, capture in enumerate(captures):
                self.write(f"{name}/{number}.gpushim", capture)
        return json.loads(self.tool("diff", "--format=json", "old", "new").stdout)

    def test_damage_is_named(self):
        for words, damage in {
            "a bug hunt is too short": lambda c: c.record(HUNT, b"1"),
            "a bug hunt is of an unknown kind": lambda c: c.record(HUNT, bytes(24)),
            "there are two bug hunts": lambda c: c.hunt(),
            "a finding is too short": lambda c: c.record(FINDING, bytes(8)),
            "a finding is of an unknown kind": lambda c: c.finding(7),
            "a finding refers to no site": lambda c: c.finding(0, site=8),
            "a finding refers to no stack": lambda c: c.finding(0, freed=8),
            "a finding refers to no kernel": lambda c: c.finding(0, kernels=[0, 8]),
            "a digest is too short": lambda c: c.record(DIGEST, struct.pack("<II", 0, 0)),
            "a digest refers to no site": lambda c: c.digest(0, 0, 0, source=8),
            "a digest refers to no stack": lambda c: c.digest(0, 0, 0, stack=8),
        }.items():
            capture = Capture()
            capture.hunt()
            damage(capture)
            self.assertIn(f": {words}\n", self.tool("report", capture, status=2).stderr)

    def test_findings_without_stacks_and_with_huge_numbers_fit_every_format(self):
        capture = Capture()
        capture.hunt(checked=2**64 - 1)
        for fault in range(7):
            capture.finding(fault, number=2**64 - 1, culprit=1)
        self.text(*(f"-or.{ending}" for ending in ("txt", "json", "xml", "sarif", "html")), capture)
        check_sarif(self, json.loads((self.directory / "r.sarif").read_text()))
        report = json.loads((self.directory / "r.json").read_text())
        self.assertEqual([found["count"] for found in report["findings"]], [2**63 - 1] * 4)
        self.assertEqual(len(report["hunt"]["unchecked"]), 3)

    def test_the_first_is_the_first_taken_and_scratch_raises_no_alarm(self):
        old = run(("cublas", 1), ("a", 1), ("b", 1), ("a", 2))
        scratch = self.diff([old], [run(("cublas", 9), ("a", 1), ("b", 1), ("a", 2))])
        self.assertEqual((scratch["findings"], scratch["hunt"]["comparison"]["scratch"]), ([], 1))
        (found,) = self.diff([old], [run(("cublas", 9), ("a", 1), ("b", 9), ("a", 9))])["findings"]
        self.assertEqual((found["frames"][0]["function"], found["count"]), ("b", 2))

    def test_ranks_are_compared_with_themselves(self):
        old = [run(("a", 1), rank=0), run(("a", 2), rank=1)]
        self.assertEqual(self.diff(old, old[::-1])["findings"], [])
        (found,) = self.diff(old, [run(("a", 1), rank=0), run(("a", 1), rank=1)])["findings"]
        self.assertTrue(found["message"].endswith("on rank 1"), found["message"])

    def test_workers_may_start_in_any_order(self):
        def workers(*values):
            return [run(("a", v), pid=10 + i, start_ns=i) for i, v in enumerate(values)]

        self.assertEqual(self.diff(workers(1, 2, 3), workers(3, 1, 2))["findings"], [])
        (found,) = self.diff(workers(1, 2, 3), workers(3, 9, 1))["findings"]
        self.assertEqual(found["pid"], 11)

    def test_the_limit_is_stated(self):
        hunt = self.diff([run(("a", 1), over_limit=5)], [run(("a", 1))])["hunt"]
        self.assertEqual(hunt["verdict"], "no difference in 1 buffer over 2 runs, 5 unchecked")
        self.assert_says(hunt["notes"][0], "5 buffers came after the limit of 1,000,000 digests")

    def test_json_reports_say_that_they_cannot_be_compared(self):
        self.text("-o", "run.json", run(("a", 1)))
        self.assert_says(self.tool("diff", "run.json", "run.json").stdout, "holds no digests")

    def test_a_run_without_digests_agrees_with_nothing(self):
        hunt = self.diff([run(("a", 1))], [Capture()])["hunt"]
        self.assert_says(hunt["verdict"], "nothing was compared")


if __name__ == "__main__":
    unittest.main()
