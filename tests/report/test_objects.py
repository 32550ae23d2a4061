"""Driver objects: their words, the gate, baselines and diffs."""

import json
import mmap
import os
import unittest
from xml.etree import ElementTree

from captures import GIB, KIB, MIB, OBJECTS, Capture, ToolTest

WORDS = {
    "stream": ("3 streams", "cudaStreamDestroy"),
    "event": ("3 events", "cudaEventDestroy"),
    "graph": ("3 graphs", "cudaGraphExecDestroy"),
    "module": ("3 modules", "cuModuleUnload"),
    "texture": ("3 textures or surfaces", "cudaDestroyTextureObject"),
    "context": ("3 contexts", "cuCtxDestroy"),
    "mempool": ("3 memory pools", "cudaMemPoolDestroy"),
    "registered": ("3 host registrations", "cudaHostUnregister"),
    "ipc": ("3 IPC mappings", "cudaIpcCloseMemHandle"),
    "external": ("3 external or graphics resources", "cudaDestroyExternalMemory"),
    "reservation": ("3 address reservations", "cuMemAddressFree"),
}


def at(capture, function, line=7):
    return [capture.named_frame(function, "app.py", line, 1)]


def leaking(kind="stream", count=3, size=0, capture=None, **header):
    capture = capture or Capture(**header)
    capture.site(at(capture, f"make_{kind}"), count, size, live=count, peak=count, kind=kind)
    return capture


class ObjectTest(ToolTest):
    def gate(self, *arguments):
        gate = self.json(*arguments)["gate"]
        return gate["passed"], gate["verdict"]

    def test_each_kind_fails_in_its_own_words(self):
        self.assertEqual(list(WORDS), OBJECTS)
        for kind, (words, release) in WORDS.items():
            self.assertEqual(self.gate(leaking(kind)), (False, f"leaked {words}"))
            text = self.exit_report(leaking(kind), status=23)
            self.assertRegex(
                text, rf"  {words}  make_{kind} at app.py:7.*\n +\(release .*{release}"
            )
            self.assertNotRegex(text, "0 B|block")

    def test_leaks_are_listed_by_size_and_then_by_count(self):
        capture = leaking("event", 12)
        for kind, count, size in (
            ("texture", 20, 0),
            ("stream", 4000, 550 * KIB),
            ("device", 1, KIB),
        ):
            leaking(kind, count, size, capture)
        self.assertEqual(
            self.verdict(capture),
            "leaked 1.0 KiB in 1 block, 4,000 streams (2.1 GiB), 12 events and "
            "20 textures or surfaces",
        )
        order = "(?s)make_stream.*make_device.*make_texture.*make_event"
        self.assertRegex(self.text(capture).split("Leaks,")[1], order)
        self.assertRegex(str(self.json(capture)["gate"]["findings"]), order)

    def test_totals_budgets_and_churn_count_only_memory(self):
        capture = leaking("stream", 5, MIB, peak_live_bytes=KIB)
        capture.site(at(capture, "work"), 2, KIB, at_peak=1)
        capture.site(at(capture, "tick"), 9000, 0, kind="event")
        capture.site(at(capture, "launch"), 1, GIB, kind="driver", cause="launch")
        report = self.json(capture, "--max-allocations=2", "--max-peak=1K")
        expected = {"allocations": 2, "frees": 2, "bytes": 2 * KIB, "leaked_blocks": 0}
        expected |= {"leaked_bytes": 0, "objects": 9005, "leaked_objects": 5}
        self.assertEqual({key: report["totals"][key] for key in expected}, expected)
        self.assertEqual([finding["type"] for finding in report["gate"]["findings"]], ["leak"])
        self.assertEqual([row["kind"] for row in report["kinds"]], ["device"])
        self.assertEqual(sum(site["bytes_at_peak"] for site in report["sites"]), KIB)
        self.assertFalse(any(site["churns"] for site in report["sites"]))
        self.assertIn("Objects      5 streams and 9,000 events created", self.text(capture))

    def test_objects_alone_are_judged_and_the_driver_alone_is_not(self):
        capture = Capture()
        capture.site(at(capture, "start"), 1, GIB, kind="driver", cause="context")
        self.assertFalse(self.gate(capture)[0])
        capture.site(at(capture, "tick"), 4, 0, kind="event")
        self.assertEqual(self.gate(capture), (True, "no leaks in 4 objects"))

    def test_objects_of_a_process_that_did_not_end_are_unproven(self):
        self.assertEqual(
            self.verdict(leaking(state=0)),
            "the record is incomplete; it ends with 3 streams still allocated",
        )

    def test_a_context_may_unload_a_single_module(self):
        for kind, peak, passed in ("module", 1, True), ("module", 2, False), ("stream", 1, False):
            capture = Capture()
            capture.site(at(capture, "load"), 2, 0, reclaimed=2, peak=peak, kind=kind)
            self.assertEqual(self.gate(capture)[0], passed)
        self.assertFalse(self.gate(leaking("module", 1))[0])

    def test_leak_kinds(self):
        streams, both = leaking(), leaking("pinned", 1, KIB, leaking())
        uncounted = "3 streams leaked, but not counted (--leak-kinds)"
        self.assertEqual(self.gate(streams, "--leak-kinds=memory"), (True, uncounted))
        self.assertIn("make_stream at app.py:7", self.text(streams, "--leak-kinds=memory"))
        self.assertEqual(
            self.gate(both, "--leak-kinds=memory"),
            (False, f"leaked 1.0 KiB in 1 block; {uncounted}"),
        )
        self.assertTrue(self.gate(both, "--leak-kinds=device,event")[0])
        for words in "ALL", " Memory , STREAM ", "event stream":
            self.assertEqual(self.gate(streams, "--leak-kinds", words), (False, "leaked 3 streams"))
        for words in "driver", "streams", ",", "memory,x" + "y" * 99:
            message = self.tool("report", streams, "--leak-kinds", words, status=2).stderr
            for name in "all", "memory", *OBJECTS:
                self.assertIn(name, message.split("expected")[1])
        self.assertIn(uncounted, self.exit_report(streams, env={"GPUSHIM_LEAK_KINDS": "memory"}))

    def test_junit_and_sarif(self):
        message = "3 streams leaked from make_stream at app.py:7; release with cudaStreamDestroy"
        for flags, tag, level in (
            ([], "failure", "error"),
            (["--leak-kinds=ipc"], "skipped", "note"),
        ):
            tree = ElementTree.fromstring(self.text("--format=junit", leaking(), *flags))
            (case,) = tree.findall(".//testcase[@classname='gpushim.leak']")
            self.assertIn(message, case.find(tag).get("message"))
            (result,) = json.loads(self.text("--format=sarif", leaking(), *flags))["runs"][0][
                "results"
            ]
            self.assertEqual((result["level"], result["message"]["text"]), (level, message))

    def test_a_baseline_judges_measured_kinds_by_count(self):
        self.text(leaking("stream", 3, MIB), "--write-baseline=known")
        self.text(leaking("stream", 3, MIB), "-o", "known.json")
        for flag in "--baseline=known", "--baseline=known.json":
            self.assertEqual(
                self.gate(leaking("stream", 3, 2 * MIB), flag),
                (True, "no new leaks; 3 streams (6.0 MiB) leaked as in the baseline"),
            )
            self.assertEqual(
                self.gate(leaking("stream", 4, KIB), flag),
                (False, "leaked 1 stream (1.0 KiB) beyond the baseline"),
            )
            self.assertIn("(grew from 3 streams in", self.text(leaking("stream", 4), flag))

    def test_a_baseline_judges_exact_kinds_by_size_too(self):
        self.text(leaking("ipc", 3, MIB), "--write-baseline=known")
        self.assertEqual(
            self.gate(leaking("ipc", 3, 2 * MIB), "--baseline=known"),
            (False, "leaked 3.0 MiB in IPC mappings beyond the baseline"),
        )

    def test_proposed_rules_suppress_them(self):
        capture = leaking()
        capture.site(at(capture, "make_stream"), 1, GIB, kind="driver", cause="context")
        self.text(capture, "--write-suppressions=rules")
        self.assertIn("\nleak:^make_stream$\n", (self.directory / "rules").read_text())
        self.assertEqual(
            self.gate(capture, "--suppressions=rules"),
            (True, "no leaks (your suppressions hide 3 streams)"),
        )

    def test_top(self):
        """This process maps the capture, as the library would."""
        capture = leaking("event", 12, pid=os.getpid(), state=0)
        capture.site(at(capture, "launch"), 1, GIB, kind="driver", cause="launch")
        path = self.directory / self.write("own.gpushim", leaking("stream", 2, MIB, capture))
        with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0):
            text = " ".join(self.tool("top", "--once", str(os.getpid())).stdout.split())
        self.assertIn("Objects 2 streams (2.0 MiB) and 12 events live", text)
        self.assertRegex(text, r"2 streams.* - 12 12 - make_event at app.py:7 \(12 events live\)$")

    def test_a_diff_compares_counts(self):
        old, same = leaking("stream", 3, MIB), leaking("stream", 3, 2 * MIB)
        same.site(at(same, "launch"), 1, GIB, kind="driver", cause="launch")
        self.assertIn("no change in 1 site", self.tool("diff", old, same).stdout)
        more = leaking("stream", 10, MIB)
        text = " ".join(self.tool("diff", old, more).stdout.split())
        self.assertIn("Leaked objects 3 10 +7", text)
        self.assertIn("[stream]: 10 streams leaked, and 3 before", text)
        new = json.loads(self.tool("diff", "--format=json", old, more).stdout)["new"]
        self.assertEqual((new["leaked_blocks"], new["leaked_objects"]), (0, 10))

    def test_processes_and_groups_name_them(self):
        ranks = [leaking(count=count, rank=rank) for rank, count in enumerate([1, 40, 1])]
        text = self.text(*ranks)
        self.assertIn("(pid 100; leaked 40 objects)", text)
        self.assertIn("Rank 1 stands out: it leaked 40 objects, and the median is 1", text)
        self.assertIn("make_stream (leaked 3 objects)", self.text(leaking(), "--by=function"))

    def test_version_1_says_that_it_has_none(self):
        capture = Capture(version=1)
        capture.site()
        report = self.json(capture)
        self.assertIn("did not track streams", report["notes"][0])
        self.assertTrue(report["gate"]["passed"])
        self.assertIsNone(report["processes"][0]["leaked_objects"])


if __name__ == "__main__":
    unittest.main()
