"""Suppression files."""

import unittest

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
        self.assertEqual(text.splitlines()[-1], "gpushim: no leaks; 7 B in 3 blocks set apart")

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
