"""Which leaks a baseline excuses, after which edits."""

import json
import unittest

from captures import HERE, Capture
from programs import ProgramTest

SOURCE = """
__attribute__((noinline)) void helper(int n) { probe(n); asm(""); }
__attribute__((noinline)) void outer(void) { helper(30); asm(""); }
__attribute__((noinline)) void load(void) {
    probe(10);
    probe(20);
    for (int i = 0; i < 2; i++) probe(7);
    asm("");
}
int main(void) { load(); outer(); return 0; }
"""

# The program that version-1.baseline and version-1.supp were written for.
FIXTURE_SOURCE = """namespace solver {
void make_table(int n) { probe(n); }
void warm_up() { make_table(100); make_table(200); }
}
int main() { solver::warm_up(); probe(400); }
"""


class BaselineTest(ProgramTest):
    def failures(self, capture, baseline="known"):
        findings = self.json(capture, "--baseline", baseline)["gate"]["findings"]
        return [finding["message"] for finding in findings if not finding["in_baseline"]]

    def adopt(self, command="gcc -g"):
        self.build("app.c", SOURCE, command)
        self.text(self.record(), "--write-baseline=known")

    def after(self, *edits, command="gcc -g", name="app.c"):
        source = SOURCE
        for old, new in edits:
            self.assertIn(old, source)
            source = source.replace(old, new)
        self.build(name, source, command)
        return self.failures(self.record())

    def test_edits_leave_old_leaks_old(self):
        self.adopt()
        for edit in [
            ("    probe(10);", '    asm("");\n    probe(10);'),  # into the next call's position
            ("probe(10);\n    probe(20);", "probe(20);\n    probe(10);"),
            ("    probe(20);", "\n\n    probe(15);"),
            ("    probe(10);", ""),
            ("for (int i = 0; i < 2; i++) probe(7);", "probe(7); probe(7);"),
            ("load(); outer();", "outer();\n load();"),
        ]:
            self.assertEqual(self.after(edit), [], edit)
        tail_call = 'helper(30); asm("");', "helper(30);"
        self.assertEqual(self.after(tail_call, command="gcc -g -O3", name="src/moved.c"), [])

    def test_new_and_grown_leaks_fail(self):
        self.adopt()
        leaked = "of device memory leaked from"
        for edits, message in [
            (
                [("    probe(10);", "    probe(1);\n    probe(10);")],
                f"1 B in 1 block {leaked} load at app.c:5",
            ),
            (
                [("i < 2", "i < 3")],
                f"21 B in 3 blocks {leaked} load at app.c:7; the baseline has 14 B in 2 blocks",
            ),
            (
                [("probe(10)", "probe(11)"), ("probe(20)", "")],
                f"11 B in 1 block {leaked} load at app.c:5; the baseline has 10 B in 1 block",
            ),
            (
                [("i < 2; i++) probe(7)", "i < 3; i++) probe(1)")],
                f"3 B in 3 blocks {leaked} load at app.c:7; the baseline has 14 B in 2 blocks",
            ),
            (
                [("i < 2; i++) probe(7);", "i < 1; i++) probe(7); probe(3);")],
                f"3 B in 1 block {leaked} load at app.c:7",
            ),
            (
                [("helper(30);", ""), ("probe(20);", "probe(20); helper(30);")],
                f"30 B in 1 block {leaked} helper at app.c:2",
            ),
        ]:
            self.assertEqual(self.after(*edits), [message])

    def test_the_text_lists_only_what_fails(self):
        self.adopt()
        self.after(("i < 2", "i < 3"))
        self.assertEqual(
            self.text(self.record(), "--baseline=known").split("\n\n", 2)[2],
            "Leaks that are new or grew, largest first\n"
            "      21 B in 3 blocks  load at app.c:7\n"
            "      (grew from 14 B in 2 blocks in the baseline)\n"
            "      load  app.c:7\n"
            "      main  app.c:10\n"
            "\n"
            "gpushim: leaked 7 B in 1 block beyond the baseline\n",
        )

    def test_a_stripped_program_is_matched_by_amounts(self):
        self.adopt("gcc -s")
        edit = "    probe(10);", '    asm("nop");\n    probe(10);'
        self.assertEqual(self.after(edit, command="gcc -s"), [])
        self.assertEqual(len(self.after(edit, ("i < 2", "i < 3"), command="gcc -s")), 1)

    def test_a_new_lambda_renames_no_other(self):
        source = "int main() {\n%s\n[] { probe(1); }();\n}"
        self.build("app.cpp", source % "", "g++ -g")
        self.text(self.record(), "--write-baseline=known")
        self.build("app.cpp", source % "[] {}();", "g++ -g")
        self.assertEqual(self.failures(self.record()), [])

    def test_kinds_and_bad_frees(self):
        def capture(kind="device", count=1):
            capture = Capture()
            capture.site(live=1, kind=kind)
            capture.bad_free(count=count)
            return capture

        self.text(capture(), "--write-baseline=known", "-o", "report.json")
        for baseline in "known", "report.json":
            self.assertEqual(self.failures(capture(), baseline), [])
            self.assertEqual(
                self.failures(capture("pinned", 2), baseline),
                [
                    "1.0 KiB in 1 block of pinned memory leaked from (no stack)",
                    "Double free, 2 times, in (no stack)",
                ],
            )

    def test_an_incomplete_run_writes_none(self):
        capture = Capture(state=0)
        capture.site(live=1)
        result = self.tool("report", capture, "--write-baseline=known", status=2)
        self.assertEqual(
            result.stderr, "gpushim: known was not written, since the run did not pass\n"
        )
        self.assertFalse((self.directory / "known").exists())

    def test_version_1_stays_readable(self):
        self.build("app.cpp", FIXTURE_SOURCE, "g++ -g")
        capture, fixture = self.record(), HERE / "version-1.baseline"
        self.assertEqual(self.failures(capture, str(fixture)), [])
        self.write("windows", "\ufeff" + fixture.read_text().replace("\n", "\r\n"))
        self.assertEqual(self.failures(capture, "windows"), [])
        self.text(capture, "--write-baseline=known")
        self.assertEqual((self.directory / "known").read_text(), fixture.read_text())

        rules = self.json(capture, f"--suppressions={HERE}/version-1.supp")["suppressions"]
        self.assertEqual(
            {rule["pattern"]: rule["bytes"] for rule in rules},
            {"/app.cpp:5$": 400, "^solver::*_table$": 300, "libvendor.so": 0},
        )

    def test_edits_that_keep_the_meaning_keep_the_result(self):
        capture = Capture()
        capture.site(size=1000000, live=1)
        capture.bad_free()
        self.text(capture, "--write-baseline=known")
        clean = (self.directory / "known").read_text()
        for old, new in [
            ('"device"', '"Device"'),
            ('"device"', '" DEVICE "'),
            ('"double_free"', '"Double_Free"'),
            ('"version": 1', '"Version": 1.0'),
            ("1000000", "1e6"),
            ('"leaked_bytes"', '"Leaked_Bytes"'),
            ('"bad_frees"', '"BAD_FREES"'),
            ('"kind"', '"reason": "the table", "kind"'),
        ]:
            self.assertIn(old, clean)
            self.write("edited", clean.replace(old, new))
            self.assertEqual(self.failures(capture, "edited"), [], new)

        for content, cause in [
            (clean.replace("device", "gpu").encode(), '"kind" must be one of device, .* not "gpu"'),
            (clean.replace("double_", "").encode(), '"misuse" must be one of double_free, '),
            (clean.replace("device", "d\xe9vice").encode("latin-1"), "line 5 is not UTF-8 text"),
            *(
                (clean.encode(encoding), "if it is UTF-16, save it as UTF-8")
                for encoding in ("utf-16", "utf-16-le", "utf-16-be")
            ),
        ]:
            (self.directory / "edited").write_bytes(content)
            result = self.tool("report", capture, "--baseline=edited", status=2)
            self.assertRegex(result.stderr, cause)

    def test_bad_files_are_refused(self):
        entry = {"kind": "device", "functions": ["f"], "leaked_blocks": 1, "leaked_bytes": 1}
        for content, message in [
            ("", "not JSON at line 1: '[' or '{' expected near end of file"),
            ("{\n<<<<<<< ours", "not JSON at line 2: string or '}' expected near '<'"),
            ([], "neither a gpushim baseline nor a JSON report"),
            (
                {"version": 2},
                "it has version 2 and this gpushim reads version 1: use a newer gpushim",
            ),
            ({"version": "1"}, '"version" must be a number without quotes or a unit, not "1"'),
            ({"version": 1.5}, '"version" must be a whole number, 0 or more, not 1.5'),
            ({"leaks": []}, '"version" is missing or misspelt'),
            ({"version": 1, "leak": []}, '"leaks" is missing or misspelt'),
            (
                {"version": 1, "leaks": [], "badfrees": [{"misuse": "double_free"}]},
                '"bad_frees" is missing or misspelt',
            ),
            (
                '{"leaks": [{},\n]}',
                "not JSON at line 2: unexpected token near ']'; remove the comma before it",
            ),
            (
                '{"leaks": [{"reason": "}\\"{",\n"why": {"a":\n1}},\n{"kind" "device"}]}',
                "not JSON at line 4: ':' expected near '\"device\"'",
            ),
            (
                {"version": 1, "leaks": [entry, 7]},
                'entry 2 of "leaks": it must be an object, in { }',
            ),
            (
                "{ // old",
                "not JSON at line 1: string or '}' expected near '/'; "
                'JSON has no comments, but an entry may have a "reason" key',
            ),
            (
                '{"leaks": [], "leaks": []}',
                "not JSON at line 1: duplicate object key near '\"leaks\"'",
            ),
            *(
                ({"version": 1, "leaks": [entry, edited]}, f'entry 2 of "leaks": {cause}')
                for edited, cause in [
                    (
                        entry | {"functions": "f"},
                        '"functions" must be a list of names in quotes, not "f"',
                    ),
                    (
                        entry | {"leaked_bytes": -1},
                        '"leaked_bytes" must be a whole number, 0 or more, not -1',
                    ),
                    (
                        entry | {"leaked_bytes": "1 MiB"},
                        '"leaked_bytes" must be a number without quotes or a unit, not "1 MiB"',
                    ),
                    *(
                        (
                            {name.replace(key, "oops"): value for name, value in entry.items()},
                            f'"{key}" is missing or misspelt',
                        )
                        for key in entry
                    ),
                ]
            ),
        ]:
            self.write("bad", content if isinstance(content, str) else json.dumps(content))
            self.assert_refused(
                f"cannot read the baseline bad: {message}", "report", "--baseline=bad", Capture()
            )
        with open(self.directory / "bad", "wb") as file:
            file.truncate(1 << 30)
        for name, message in [
            ("bad", "not UTF-8 text; if it is UTF-16, save it as UTF-8"),
            (".", "Is a directory"),
            ("gone", "No such file or directory; --write-baseline makes one"),
        ]:
            self.assert_refused(
                f"cannot read the baseline {name}: {message}",
                "report",
                "--baseline",
                name,
                Capture(),
            )


if __name__ == "__main__":
    unittest.main()
