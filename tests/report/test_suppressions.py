"""Suppression files."""

import re
import unittest

from captures import Capture
from programs import ProgramTest

SOURCE = """
namespace cache { void warm_up(int n) { probe(n); } }
void load_table() { probe(2); }
void setup() { load_table(); }
int main() { cache::warm_up(1); setup(); probe(4); }
"""


class SuppressionsTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.build("src/app.cpp", SOURCE, "g++ -g")
        self.capture = self.record()

    def hidden(self, rules):
        totals = self.json(self.capture, "--suppressions", self.write("rules", rules))["totals"]
        self.assertEqual(totals["leaked_bytes"] + totals["suppressed_bytes"], 7)
        return totals["suppressed_bytes"]

    def test_functions_files_and_modules(self):
        for pattern, size in [
            ("warm", 1),
            ("^warm", 0),
            ("^cache::*(int)$", 1),
            ("^cache::warm_up$", 1),
            ("setup", 2),
            ("src/app.cpp$", 7),
            ("/app$", 7),
            ("other.cpp", 0),
        ]:
            self.assertEqual(self.hidden(f"leak:{pattern}\n"), size, pattern)

    def test_files_as_people_save_them(self):
        for rules in [
            "\ufeffleak:warm_up\r\n\r\n# why\r\nleak:setup\r\n",
            "  leak : warm_up\t\n\t# leak:main\nLEAK:\u00a0setup",
            "leak:warm_up\rleak:setup\r",
        ]:
            self.assertEqual(self.hidden(rules), 3, rules)
        self.assertEqual(self.hidden(""), 0)

    def test_bad_files_are_refused(self):
        for rules, message in [
            ("# a\r\n\r\nrace:f\r\n", "rules:3: expected leak:PATTERN, not 'race:f'"),
            ("leak:", "rules:1: expected leak:PATTERN, not 'leak:'"),
            ("leak:f".encode("utf-16"), "rules: not UTF-8 text; if it is UTF-16, save it as UTF-8"),
            ("#" * (2 << 20), "cannot read the suppressions in rules: the limit is 1 MiB"),
        ]:
            flag = "--suppressions=" + self.write("rules", rules)
            self.assert_refused(message, "report", flag, self.capture)
            self.assert_refused(message, "run", flag, "true")

    def test_exit_status_follows_what_is_left(self):
        env = {"GPUSHIM_SUPPRESSIONS": self.write("rules", "leak:setup")}
        self.assertIn(
            "       2 B in 1 block  suppressed by leak:setup\n",
            self.exit_report(self.capture, env=env, status=23),
        )
        self.write("rules", "leak:main")
        text = self.exit_report(self.capture, env=env)
        self.assertEqual(
            text.splitlines()[-1], "gpushim: no leaks (your suppressions hide 7 B in 3 blocks)"
        )

    def test_a_rule_may_name_one_call(self):
        offset = self.stacks()[2][1][0][1]
        for pattern, size in ("/app.cpp:3$", 2), ("app.cpp:3", 0), (f"/app+{offset:#x}$", 0):
            self.assertEqual(self.hidden(f"leak:{pattern}"), size, pattern)
        self.shell("strip app")
        self.assertEqual(self.hidden(f"leak:/app+{offset:#x}$"), 4)

    def test_each_rule_is_accounted_for(self):
        self.write("rules", "leak:gone\nleak:warm_up\nleak:setup\nleak:load_table\n")
        self.assertEqual(
            [
                (r["pattern"], r["blocks"], r["bytes"])
                for r in self.json(self.capture, "--suppressions=rules")["suppressions"]
            ],
            [("setup", 1, 2), ("warm_up", 1, 1), ("gone", 0, 0), ("load_table", 0, 0)],
        )
        self.assertIn(
            "  Unused rule  leak:gone\n               leak:load_table\n",
            self.text(self.capture, "--suppressions=rules"),
        )

    def test_written_rules_hide_the_present_leaks_and_no_more(self):
        source = """void helper(int n) { probe(n); }
            void table() { helper(1); }
            void loop() { helper(8); }
            int main() { table(); loop();
                helper(2);
                probe(4); }"""
        for flags, patterns in ("-s", None), ("-g", ["/app.cpp:6$", "/app.cpp:5$", "^table$"]):
            self.build("src/app.cpp", source, f"g++ {flags}")
            now, later = Capture(), Capture()
            for size, frames in self.stacks():
                now.site(frames, size=size, live=size != 8)
                later.site(frames, size=size, live=1)
            self.write("rules", "leak:mine")
            for _ in range(2):
                self.text(now, "--write-suppressions=rules")
            rules = re.findall("^leak:(.*)", (self.directory / "rules").read_text(), re.MULTILINE)
            self.assertEqual((rules[0], len(rules)), ("mine", 4))
            self.assertEqual(rules[1:], patterns or rules[1:])
            totals = self.json(later, "--suppressions=rules")["totals"]
            self.assertEqual((totals["suppressed_bytes"], totals["leaked_bytes"]), (7, 8))

    def test_the_exit_report_goes_on(self):
        env = {"GPUSHIM_SUPPRESSIONS": "rules"}
        self.assertIn(
            "cannot read the suppressions in rules: No such file or directory\n",
            self.exit_report(self.capture, env=env, status=23),
        )
        self.write("rules", "main\nleak:main\n")
        self.assertIn(
            "rules:1: expected leak:PATTERN, not 'main'\n", self.exit_report(self.capture, env=env)
        )


if __name__ == "__main__":
    unittest.main()
