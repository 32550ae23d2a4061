"""Runs bugs.c on the simulated driver, and reads what the tool makes of it."""

import json
import os
from pathlib import Path

from captures import ToolTest

BUILD = Path(os.environ["BUILD"]).resolve()
BUGS = str(BUILD / "tests/hunt/bugs")
SIMULATED = {
    "LD_LIBRARY_PATH": str(BUILD / "tests/sim"),
    "TSAN_OPTIONS": os.environ.get("TSAN_OPTIONS", "") + ":atexit_sleep_ms=0",  # or 1 s a run
}
SOURCE = Path(__file__).with_name("bugs.c").read_text().splitlines()


def mark(owner):
    """The comment on the line that a stack blames."""
    line = SOURCE[owner["frames"][owner["headline"]]["line"] - 1]
    return line.partition("/* ")[2].removesuffix(" */")


class HuntTest(ToolTest):
    def check(self, flags, scenario, status=23, **variables):
        """Returns the JSON report, with the run's `stdout` and the text report as `stderr`."""
        command = "check", *flags.split(), "-o", "report.json", "--", BUGS, *scenario.split()
        result = self.tool(*command, env=SIMULATED | variables, status=status)
        report = json.loads((self.directory / "report.json").read_text())
        return report | {"stdout": result.stdout, "stderr": result.stderr}

    def assert_says(self, text, *phrases):
        """Wherever the lines break."""
        for phrase in phrases:
            self.assertIn(phrase, " ".join(text.split()))

    def assert_findings(self, report, *expected):
        """Each is some of a finding's keys, with stacks as their marks."""
        found = [
            {key: mark(v) if isinstance(v, dict) else v for key, v in finding.items()}
            for finding in report["findings"]
        ]
        self.assertEqual(len(found), len(expected), [finding["message"] for finding in found])
        for finding, wanted in zip(found, expected, strict=True):
            self.assertEqual({key: finding[key] for key in wanted}, wanted)

    def assert_pauses_are_the_programs(self, flags, status):
        (process,) = self.check(flags, "pauses 100", status)["processes"]
        ours = process["allocating_ns"] + process["freeing_ns"]
        self.assertGreaterEqual(process["duration_ns"] - ours, 200e6)

    def unchecked(self, report):
        sites = {site["id"]: site for site in report["sites"]}
        items = report["hunt"]["unchecked"]
        return {mark(sites[item["site"]]): (item["reason"], item["count"]) for item in items}
