"""JUnit and SARIF, read by other people's code: junitparser, and Microsoft's classes for SARIF,
which are generated from its schema. With SARIF_SCHEMA set to that file, jsonschema checks too."""

import base64
import gzip
import json
import os
import random
import sys
import unittest
from urllib.parse import unquote, urljoin, urlparse

from captures import Capture
from github import check_sarif
from programs import ProgramTest

try:
    import attr
    import junitparser
    import sarif_om as om
except ImportError as error:
    print(f"{sys.executable} lacks {error.name}: run scripts/setup")
    sys.exit(77)

SOURCE = """#include "../../vendor.h"
template <class T> void make(int n) { probe(n); }
int main() { make<int>(1); vendor(2); }
"""
NAME = "repo/src/a&b<é>#%20[1].cpp"

NESTED = {
    "artifactLocation": om.ArtifactLocation,
    "codeFlows": om.CodeFlow,
    "driver": om.ToolComponent,
    "frames": om.StackFrame,
    "fullDescription": om.MultiformatMessageString,
    "help": om.MultiformatMessageString,
    "invocations": om.Invocation,
    "location": om.Location,
    "locations": om.Location,
    "logicalLocations": om.LogicalLocation,
    "message": om.Message,
    "physicalLocation": om.PhysicalLocation,
    "region": om.Region,
    "results": om.Result,
    "rules": om.ReportingDescriptor,
    "runs": om.Run,
    "shortDescription": om.MultiformatMessageString,
    "stacks": om.Stack,
    "threadFlows": om.ThreadFlow,
    "tool": om.Tool,
    "toolExecutionNotifications": om.Notification,
}


def construct(kind, value):
    """Raises for a property that the schema lacks, and for a required one that is missing."""
    if isinstance(value, list):
        return [construct(kind, item) for item in value]
    names = {field.metadata["schema_property_name"]: field.name for field in attr.fields(kind)}
    nested = NESTED | ({"locations": om.ThreadFlowLocation} if kind is om.ThreadFlow else {})
    return kind(
        **{names[k]: construct(nested[k], v) if k in nested else v for k, v in value.items()}
    )


class ExportsTest(ProgramTest):
    def leaky(self, flags=""):
        self.write("vendor.h", "inline void vendor(int n) { probe(n); }")
        self.write("repo/.git", "gitdir: elsewhere")
        self.write("repo/build/placeholder", "")
        self.build(NAME, SOURCE, f"g++ -g {flags}", output="repo/app")
        return self.record("repo/app", peak_live_bytes=3)

    def sarif(self, *arguments):
        log = json.loads(self.text("--format=sarif", *arguments))
        if "SARIF_SCHEMA" in os.environ:
            import jsonschema

            with open(os.environ["SARIF_SCHEMA"]) as schema:
                jsonschema.validate(
                    log, json.load(schema), format_checker=jsonschema.FormatChecker()
                )
        check_sarif(self, log)
        (run,) = construct(om.SarifLog, log).runs
        return run

    def junit(self, *arguments):
        """The cases, once the stated counts prove right."""
        self.text("-o", "out.xml", *arguments)
        (suite,) = junitparser.JUnitXml.fromfile(str(self.directory / "out.xml"))
        stated = suite.tests, suite.failures, suite.errors, suite.skipped
        suite.update_statistics()
        self.assertEqual(stated, (suite.tests, suite.failures, suite.errors, suite.skipped))
        self.assertEqual(len({(case.classname, case.name) for case in suite}), suite.tests)
        return list(suite)

    def outcomes(self, *arguments):
        return [
            (case.classname.removeprefix("gpushim."), *(type(r).__name__ for r in case.result))
            for case in self.junit(*arguments)
        ]

    def places(self, run):
        physical = [result.locations[0].physical_location for result in run.results]
        return [
            (unquote(p.artifact_location.uri), p.region and p.region.start_line) for p in physical
        ]

    def test_sarif_points_into_the_repository(self):
        capture = self.write("repo/build/capture", self.leaky())
        self.directory /= "repo/build"
        run = self.sarif(os.path.basename(capture), "--max-peak=2")
        path = NAME.removeprefix("repo/")
        self.assertEqual(self.places(run), [(path, 3), (path, 3), (path, 2)])
        self.assertEqual(
            [(run.tool.driver.rules[r.rule_index].id, r.rule_id, r.level) for r in run.results],
            [("max-peak", "max-peak", "error")] + [("leak", "leak", "error")] * 2,
        )
        artifact = run.results[1].locations[0].physical_location.artifact_location
        self.assertRegex(artifact.uri, r"^([\w/.~-]|%[0-9A-F]{2})+$")
        whole = urljoin(run.original_uri_base_ids[artifact.uri_base_id]["uri"], artifact.uri)
        self.assertTrue(os.path.isfile(unquote(urlparse(whole).path)))
        outside = run.results[1].stacks[0].frames[0].location.physical_location.artifact_location
        self.assertEqual(outside.uri, (self.directory.parents[1] / "vendor.h").as_uri())
        self.assertTrue(run.results[2].message.text.endswith(r"#%20\[1\].cpp:2"))
        self.assertTrue(run.invocations[0].execution_successful)

    def test_sarif_with_mapped_paths_and_without_lines(self):
        capture = self.leaky(f"-ffile-prefix-map={self.directory}=.")
        self.assertEqual(self.places(self.sarif(capture))[1], (NAME, 2))
        run = self.sarif(self.leaky("-s"), "--source-root=repo")
        self.assertEqual(self.places(run), [("app", 1)] * 2)

    def test_sarif_shows_a_stack_as_a_flow_from_main(self):
        (flow,) = self.sarif(self.leaky(), "--source-root=repo").results[1].code_flows
        steps = [step.location for step in flow.thread_flows[0].locations]
        self.assertEqual(
            [(s.message.text, s.physical_location.region.start_line) for s in steps],
            [("main", 3), ("make", 2)],
        )

    def test_sarif_places_what_has_no_line_in_the_repository(self):
        (self.directory / "other").mkdir()
        run = self.sarif(self.leaky(), "--source-root=other")
        self.assertEqual(self.places(run)[1], (str(self.directory / NAME)[1:], 2))
        self.assertIn("primaryLocationLineHash", run.results[1].partial_fingerprints)

        capture = Capture(state=0, notes=4, peak_live_bytes=3)
        capture.site(reclaimed=1)
        capture.site([(None, 32)], reclaimed=1)
        capture.bad_free()
        run = self.sarif(capture, "--max-peak=2", "--max-allocations=1")
        self.assertEqual(
            " ".join(result.rule_id for result in run.results),
            "bad-free max-peak max-allocations kernel-fault leak leak unchecked",
        )
        self.assertEqual(set(self.places(run)), {(".", 1)})

    def crowded(self, count):
        """Its one new leak is the smallest, and so the last."""
        capture = Capture()
        for i in range(count):
            capture.site([("/gone/app", 16 + i)], live=1)
        self.text(capture, "--write-baseline=known")
        capture.site([("/gone/new", 16)], size=1, live=1)
        return capture, "--baseline=known"

    def test_sarif_has_no_more_results_than_github_takes(self):
        log = json.loads(self.text("--format=sarif", *self.crowded(25001)))
        check_sarif(self, log)
        (run,) = log["runs"]
        self.assertEqual([r["level"] for r in run["results"]], ["error"] + ["note"] * 24999)
        self.assertRegex(json.dumps(run["invocations"]), "2 more results.*last 20,000 results")

    def test_sarif_is_no_larger_than_github_takes(self):
        capture, noise = Capture(), random.Random(1)
        for _ in range(900):
            name = base64.b64encode(noise.randbytes(12000))
            capture.site([capture.named_frame(name, "a.py", 1, 1)], live=1)
        text = self.text("--format=sarif", capture)
        self.assertLess(len(gzip.compress(text.encode(), 1)), 7_500_000)
        (run,) = json.loads(text)["runs"]
        self.assertIn(f"{900 - len(run['results'])} more results", json.dumps(run["invocations"]))

    def test_junit_has_one_case_for_what_it_leaves_out(self):
        cases = [c for c in self.junit(*self.crowded(5001)) if c.classname == "gpushim.leak"]
        outcomes = [type(case.result[0]).__name__ for case in cases]
        self.assertEqual(outcomes, ["Skipped"] * 4999 + ["Failure", "Skipped"])
        self.assertIn("2 more findings left out", cases[-1].result[0].message)

    def test_junit_has_a_case_for_each_leak(self):
        cases = self.junit(self.leaky(), "--source-root=repo")
        (failure,) = cases[2].result
        self.assertIsInstance(failure, junitparser.Failure)
        self.assertEqual(
            failure.text.splitlines(),
            [
                f"1 B in 1 block of device memory leaked from make at {NAME[5:]}:2",
                f"  make at {NAME[5:]}:2",
                f"  main at {NAME[5:]}:3",
            ],
        )
        self.assertEqual((cases[2]._elem.get("file"), cases[2]._elem.get("line")), (NAME[5:], "2"))

    def test_a_baseline_shows_in_both(self):
        capture = self.leaky()
        self.text(capture, "--write-baseline=known")
        capture.site(self.stacks("repo/app")[0][1], size=8, live=1)
        capture.bad_free()
        self.assertEqual(
            [(r.level, r.baseline_state) for r in self.sarif(capture, "--baseline=known").results],
            [("error", "new"), ("error", "updated"), ("note", "unchanged")],
        )
        self.assertEqual(
            self.outcomes(capture, "--baseline=known"),
            [("run",), ("leak", "Failure"), ("leak", "Skipped"), ("bad-free", "Failure")],
        )

    def test_what_was_not_seen_does_not_pass(self):
        clean, killed = Capture(), Capture(state=0)
        clean.site()
        killed.site(live=1)
        self.assertEqual(
            self.outcomes(clean, "--max-allocations=1"),
            [("run",), ("leak",), ("bad-free",), ("max-allocations",)],
        )
        self.assertEqual(self.sarif(clean).results, [])
        for capture in killed, Capture():
            self.assertEqual(
                self.outcomes(capture),
                [("run", "Error"), ("leak", "Skipped"), ("bad-free", "Skipped")],
            )
            (result,) = self.sarif(capture).results
            self.assertEqual((result.rule_id, result.level), ("unchecked", "error"))

    def test_hostile_names_stay_text(self):
        capture = Capture()
        capture.site([(os.fsdecode(b'/gone/]]>"\x01\xff\xef\xbf\xbe{0}'), 16), (None, 32)], live=1)
        self.assertIn(r']]>"\x01\xff\xef\xbf\xbe{0}+0x10', self.junit(capture)[1].result[0].message)
        self.assertIn(
            r'\]\]>"\x01\xff\xef\xbf\xbe{{0}}', self.sarif(capture).results[0].message.text
        )


if __name__ == "__main__":
    unittest.main()
