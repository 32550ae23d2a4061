"""Processes that use the GPU without recording, and those that only look as if they did."""

import json
import unittest

from captures import TOOL
from simulated import SimulatedTest

# The tool polls, so a process that is to be noticed waits until the watcher has been round.
SOURCE = """#include <sys/wait.h>
int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "query")) return cuInit(0) || usleep(500000);
    start();
    GIVE(TAKE(1024));
    if (!strcmp(mode, "fork") && !fork()) _exit(usleep(500000));
    if (!strcmp(mode, "spawn") && !fork()) usleep(300000), execvp(argv[2], argv + 2);
    if (!strcmp(mode, "slow")) sleep(1);
    wait(NULL);
}
"""
CLEANED = "env -i LD_LIBRARY_PATH=$LD_LIBRARY_PATH"
FIX = "Pass LD_PRELOAD and GPUSHIM_* on to it, as with tox's pass_env"
NO_PRELOAD = "it lost LD_PRELOAD"
NO_OUTPUT = "it lost GPUSHIM_OUTPUT, or cannot write there"


class StraysTest(SimulatedTest):
    def setUp(self):
        super().setUp()
        self.compile(SOURCE)

    def reasons(self, script, *flags, command="check", status=24):
        self.result = self.tool(command, *flags, "-o", "r.json", "sh", "-c", script, status=status)
        return json.loads((self.directory / "r.json").read_text())["incomplete_reasons"]

    def assert_names(self, reasons, cause):
        (reason,) = reasons
        self.assertRegex(reason, r"^\./app slow \(pid \d+\) ")
        self.assertTrue(reason.endswith(f"used the GPU unchecked: {cause}. {FIX}"), reason)

    def test_a_stray_is_named_beside_a_process_that_is_seen(self):
        for script, cause in [
            (f"./app; {CLEANED} ./app slow", NO_PRELOAD),
            (f"./app spawn {CLEANED} ./app slow", NO_PRELOAD),
            (f"./app; ({CLEANED} setsid ./app slow &)", NO_PRELOAD),
            ("./app; env -u GPUSHIM_OUTPUT ./app slow", NO_OUTPUT),
            ("./app; GPUSHIM_OUTPUT=elsewhere ./app slow", NO_OUTPUT),
        ]:
            with self.subTest(script):
                self.assert_names(self.reasons(script), cause)

    def test_the_kept_captures_agree(self):
        for name, script in ("alone", ""), ("beside", "./app;"):
            reasons = self.reasons(f"{script} {CLEANED} ./app slow", "--output", name)
            self.assert_names(reasons, NO_PRELOAD)
            self.assertEqual(self.json(name)["incomplete_reasons"], reasons)
            for ending in "txt", "html", "folded", "pb.gz", "pftrace", "xml", "sarif":
                self.text(name, "-o", f"again.{ending}")
            self.assertIn("the record is incomplete", self.text(name).splitlines()[-1])

    def test_it_can_be_allowed_and_run_only_tells(self):
        script = f"./app; {CLEANED} ./app slow"
        self.assert_names(self.reasons(script, "--allow-incomplete", status=0), NO_PRELOAD)
        self.assert_names(self.reasons(script, command="run", status=0), NO_PRELOAD)
        self.assertIn(NO_PRELOAD, self.result.stderr)

    def test_no_false_alarm(self):
        for script in [
            f"./app; {CLEANED} ./app query",
            "./app fork",
            "for i in $(seq 100); do ./app; done",
            '"$(readlink /proc/$PPID/exe)" check ./app slow',
        ]:
            with self.subTest(script):
                self.assertEqual(self.reasons(script, status=0), [])

    def test_a_process_that_is_not_the_commands_does_not_count(self):
        script = '(sleep 0.2; ./app slow) & "$0" check ./app slow; status=$?; wait; exit $status'
        self.tool("-c", script, TOOL, tool="/bin/sh")


if __name__ == "__main__":
    unittest.main()
