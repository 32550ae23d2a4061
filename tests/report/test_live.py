"""The answers from end to end, and gpushim top: the real library, on the simulated driver."""

import fcntl
import os
import pty
import resource
import struct
import subprocess
import termios
import unittest

from captures import MIB, TOOL, clean_environment
from programs import headline
from simulated import LIBRARY, SimulatedTest

SOURCE = """block kept[64]; int count;
void step(void) { GIVE(TAKE(4096)); }
block table(void) { return TAKE(3 << 20); }
void remember(void) { kept[count++] = TAKE(1 << 20); }
int grab(void) { return cuMemAlloc_v2(&kept[count++], 16 << 20); }
void pause_here(void) { puts("ready"), fflush(stdout), getchar(); }
int prctl(int, ...);
int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (strstr(mode, "hidden")) prctl(4 /* PR_SET_DUMPABLE */, 0);
    if (strstr(mode, "late")) pause_here();
    start();
    for (int i = 0; i < 200; i++) step();
    block first = table();
    if (strstr(mode, "wait")) pause_here();
    if (strstr(mode, "grow")) while (count < 40) remember(), usleep(25000);
    if (strstr(mode, "fill")) {
        for (int failures = 0; failures < 3;) if (grab() == 2) failures++, count--;
        if (strstr(mode, "die")) return 9;
    }
    while (count) GIVE(kept[--count]);
    GIVE(first);
}
"""

ROWS = """
      Live    Blocks   Allocations   Per second  Site
   3.0 MiB         1             1            -  table at app.c:3
       0 B         0           200            -  step at app.c:2
"""


class LiveTest(SimulatedTest):
    def setUp(self):
        super().setUp()
        self.compile(SOURCE)
        self.environment["SIM_MEMORY_MIB"] = "64"

    def start(self, *command, stdout=subprocess.PIPE, **env):
        """The process ends with the test, once its input is closed."""
        process = subprocess.Popen(
            command,
            cwd=self.directory,
            env=clean_environment(GPUSHIM_REPORT="none", **self.environment, **env),
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        return process

    def paused(self, *command, **env):
        process = self.start(*command, **env)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def by_function(self, report):
        return {headline(site)["function"]: site for site in report["sites"]}

    def test_failures_get_one_report_and_a_count(self):
        text = self.tool("run", "--output", "kept", "--", "./app", "fill").stderr
        self.assertEqual(text.count("Out of memory"), 1)
        self.assertIn("Request      16.0 MiB of device memory, by grab at app.c:5\n", text)
        self.assertRegex(text, r"first\n  48.0 MiB in 3 blocks, .* old +grab at app.c:5\n")
        self.assertIn("3 allocations ran out of memory", text)
        found = self.json("kept")["processes"][0]["out_of_memory"]
        self.assertEqual((found["live_bytes"], found["total_bytes"]), (51 * MIB, 64 * MIB))

    def test_failures_pass_the_gate_which_explains_a_death(self):
        self.assertEqual(self.check("./app fill"), "check passed: no leaks in 204 allocations")
        self.assertIn("Outstanding", self.tool("check", "./app", "fill,die", status=9).stderr)

    def test_the_peak_churn_and_growth(self):
        self.tool("run", "--output", "kept", "--", "./app", "grow")
        report = self.json("kept")
        sites, process = self.by_function(report), report["processes"][0]
        self.assertEqual(
            {name: (s["bytes_at_peak"], s["churns"]) for name, s in sites.items()},
            {"step": (0, True), "table": (3 * MIB, False), "remember": (40 * MIB, False)},
        )
        self.assertEqual([name for name in sites if sites[name]["grows"]], ["remember"])
        self.assertEqual(max(process["timeline"]["live_bytes"]), 43 * MIB)
        self.assertEqual(
            max(process["timeline"]["held_bytes"]), report["totals"]["peak_held_bytes"]
        )
        self.assertGreater(sites["table"]["typical_lifetime_ns"], 900e6)
        self.assertGreater(process["allocating_ns"], 0)

    def test_top_finds_a_file_a_deleted_one_memory_and_a_launchers_child(self):
        def assert_seen(process):
            self.assertIn(ROWS, self.tool("top", "--once", str(process.pid)).stdout)
            process.communicate()
            self.assertEqual(process.returncode, 0)

        assert_seen(self.paused("./app", "wait", LD_PRELOAD=LIBRARY))
        assert_seen(self.paused(TOOL, "run", "--", "./app", "wait"))
        assert_seen(self.paused("./app", "wait", LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="with space"))
        process = self.paused("./app", "wait", LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="deleted")
        next((self.directory / "deleted").iterdir()).unlink()
        assert_seen(process)

    def test_report_on_a_running_program(self):
        self.paused("./app", "wait", LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="kept")
        self.assertEqual(self.by_function(self.json("kept"))["table"]["bytes_at_peak"], 3 * MIB)
        self.assertIn("it ends with 3.0 MiB in 1 block still allocated", self.verdict("kept"))

    def test_top_waits_repeats_and_ends_with_the_program(self):
        app = self.paused("./app", "late,wait", LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="kept")
        idle = f"process {app.pid} has made no CUDA call yet"
        self.assert_refused(idle, "top", "--once", str(app.pid))
        limits = resource.prlimit(app.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
        self.assertIn("ulimit -f", self.tool("report", str(app.pid), status=2).stderr)
        resource.prlimit(app.pid, resource.RLIMIT_FSIZE, limits)
        top = self.start(TOOL, "top", "--interval", "0.02", "--by", "function", str(app.pid))
        self.assertEqual(top.stderr.readline(), f"gpushim: {idle}; waiting\n")
        print(file=app.stdin, flush=True)
        self.assertIn("   3.0 MiB         1             1            0  table\n", top.stdout)
        app.communicate()
        rest, errors = top.communicate()
        self.assertNotIn("\033", rest)
        self.assertEqual(top.returncode, 0)
        self.assertEqual(errors.splitlines()[-1], f"gpushim: process {app.pid} has ended")

    def test_top_gives_a_launcher_time_to_start(self):
        launcher = self.start("sh", "-c", 'sleep 0.1; exec "$0" run -- ./app wait', TOOL)
        top = self.start(TOOL, "top", "--interval", "0.02", str(launcher.pid))
        self.assertTrue(any(line.endswith("table at app.c:3\n") for line in top.stdout))
        launcher.communicate()
        top.communicate()
        self.assertEqual(top.returncode, 0)

    def test_top_redraws_a_terminal(self):
        app = self.paused("./app", "wait", LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="kept")
        ours, theirs = pty.openpty()
        top = self.start(TOOL, "top", str(app.pid), stdout=theirs, TERM="xterm")
        os.close(theirs)
        with open(ours, "rb") as screen:
            start = screen.readline()
            top.terminate()
        self.assertTrue(start.startswith(b"\033[H\033[J"), start)

    def test_top_leaves_labels_whole_where_there_is_room(self):
        name = "a_function_with_a_name_that_is_far_too_long_for_a_hundred_columns"
        self.compile(SOURCE.replace("table", name))
        app = self.paused("./app", "wait", LD_PRELOAD=LIBRARY, GPUSHIM_OUTPUT="kept")
        self.assertIn(f"{name} at app.c:3\n", self.tool("top", "--once", str(app.pid)).stdout)
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
        self.start(TOOL, "top", "--once", str(app.pid), stdout=theirs)
        os.close(theirs)
        with open(ours, "rb") as screen:
            row = next(line for line in screen if b"app.c:3" in line)
        self.assertIn(name.encode(), row)

    def test_top_says_why_it_cannot(self):
        app = self.paused("./app", "wait")
        self.assert_refused(
            f"process {app.pid} does not have libgpushim.so loaded: start it with 'gpushim run'",
            *("top", "--once", str(app.pid)),
        )
        app.communicate()
        self.assert_refused(f"no process {app.pid} is running", "top", str(app.pid))
        self.assert_refused("'app' is not a process id", "top", "app")
        self.assert_refused("top needs one process id: see 'gpushim top --help'", "top")
        self.assert_refused(
            "--interval nan is not valid: expected seconds from 0.01 to 86400",
            *("top", "--interval", "nan", str(app.pid)),
        )

    def test_top_without_permission(self):
        app = self.paused("./app", "hidden,wait", LD_PRELOAD=LIBRARY)
        unprivileged = {} if os.geteuid() else {"user": 65534}
        try:
            errors = self.tool("top", str(app.pid), status=2, **unprivileged).stderr
        except PermissionError:
            self.skipTest("no other user may run the tool")
        self.assertIn(f"cannot read process {app.pid}: Permission denied", errors)


if __name__ == "__main__":
    unittest.main()
