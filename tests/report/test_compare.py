"""gpushim compare. No test here depends on a small difference in time."""

import ctypes
import itertools
import os
import random
import signal
import subprocess
import unittest

from captures import HERE, ToolTest
from simulated import LIBRARY, SimulatedTest

# Sets $mode, and leaves what counts as a capture.
PRELUDE = """mode=${GPUSHIM_WAIT:-${GPUSHIM_REPORT:-bare}}
case $mode in never) mode=fast ;; none) mode=default ;; esac
[ $mode = bare ] || : >"$GPUSHIM_OUTPUT/1.gpushim"
echo $mode >>modes
"""
OWN_GROUP = {
    "start_new_session": True,
    "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
}


class CompareTest(SimulatedTest):
    def compare(self, script, runs=2, *flags, **more):
        """Returns the result as one line."""
        (self.directory / "modes").unlink(missing_ok=True)
        if "input" not in more:
            more.setdefault("stdin", subprocess.DEVNULL)
        command = "sh", self.write("script", PRELUDE + script)
        self.result = self.tool("compare", f"--runs={runs}", *flags, *command, **more)
        return " ".join(self.result.stdout.split())

    def lines(self, name):
        return (self.directory / name).read_text().splitlines()

    def test_a_program_that_leaks_is_the_same_without_its_report(self):
        self.compile('int main(void) { start(); TAKE(4096); puts("done"); }')
        env = {"GPUSHIM_LEAK_EXITCODE": "9"}
        result = self.tool("compare", "--runs=2", "./app", env=env, stdin=subprocess.DEVNULL)
        self.assertRegex(result.stdout, r"Slowest\n  bare( +\d+\.\d{3} s){3}\n  default")
        self.assertIn("it takes 5 runs to tell a difference from noise", result.stdout)
        self.assertIn("0 in every run\n  Output       the same in every run\n", result.stdout)
        self.assertIn("compare ignores GPUSHIM_LEAK_EXITCODE", result.stderr)
        self.assertRegex(result.stderr, r"gpushim: run 6 of 6 \(\S+\), about \d+ s left\n$")

    def test_rounds_are_interleaved_and_shuffled(self):
        self.compare("", 12)
        _, *modes = self.lines("modes")
        rounds = [tuple(modes[i : i + 3]) for i in range(0, len(modes), 3)]
        self.assertEqual([sorted(each) for each in rounds], [["bare", "default", "fast"]] * 12)
        self.assertGreater(len(set(rounds)), 1)

    def test_each_verdict_has_its_direction(self):
        pauses = "case $mode in bare) sleep 0.3 ;; fast) sleep 0.3 ;; esac"
        text = self.compare(pauses, 5)
        self.assertRegex(text, r"Default faster than bare: [\d.]+ times as fast \(")
        self.assertRegex(text, r"slower than default: takes [\d.]+ times as long \(")
        text = self.compare("[ $(grep -c $mode modes) != 2 ] || sleep 0.2", 5)
        self.assertEqual(text.count("only by noise"), 3)

    def test_the_environments(self):
        env = {"LD_PRELOAD": f"{LIBRARY} libm.so.6", "GPUSHIM_WAIT": "never", "_GPUSHIM_X": "1"}
        text = self.compare("env | grep 'GPUSHIM\\|PRELOAD' >$mode", 2, "--pool=off", env=env)
        self.assertIn("Settings GPUSHIM_POOL=off Median", text)
        self.assertEqual(self.lines("bare"), ["LD_PRELOAD=libm.so.6"])
        default = set(self.lines("default"))
        self.assertLess({"GPUSHIM_POOL=off", f"LD_PRELOAD=libm.so.6:{LIBRARY}"}, default)
        self.assertEqual(
            default ^ set(self.lines("fast")),
            {"GPUSHIM_WAIT=never", "GPUSHIM_FILL=none", "GPUSHIM_KEEP_ASYNC=on"},
        )

    def test_each_run_gets_the_same_input(self):
        self.compare("cat >>piped", input="data\n")
        with open(self.directory / self.write("file", "used\ndata\n")) as file:
            file.seek(5)
            self.compare("cat >>redirected", stdin=file)
        self.assertEqual([self.lines("piped"), self.lines("redirected")], [["data"] * 7] * 2)
        for ends, note in (os.openpty(), False), (os.pipe()[::-1], True):
            self.assertIn("Output none", self.compare("cat", stdin=ends[1]))
            self.assertEqual("nothing has come on standard input" in self.result.stderr, note)
            for end in ends:
                os.close(end)

    def test_output_that_differs(self):
        script = "echo $$; echo same; [ $mode = fast ] && printf 'sum \\033 2\\n' || echo sum 1"
        self.assertIn(
            r"Output differs with --fast, in 2 of 2 runs, at line 3 of standard output bare sum 1 "
            r"--fast sum \x1b 2 Output the bare runs themselves differ on 1 of 3 lines",
            self.compare(script, status=1),
        )
        self.assertIn(
            "differs by default, in 2 of 2 runs, at line 1 of standard error "
            "bare (no such line) default extra",
            self.compare("[ $mode != default ] || echo extra >&2", status=1),
        )
        self.assertIn(
            "1 of 2 lines, which was not compared; the rest is the same in every run",
            self.compare("echo $$; echo same"),
        )

    def test_a_status_that_differs(self):
        text = self.compare("[ $mode != fast ] || kill -KILL $$", status=1)
        self.assertIn("--fast not compared with bare, since the status differs", text)
        self.assertIn("by default, 0 in 2 runs; with --fast, signal 9 (Killed) in 2 runs", text)
        self.assertIn(
            "3 in every run: the command fails without gpushim too bare no data",
            self.compare("echo first >&2; echo no data >&2; exit 3", status=1),
        )
        self.assertIn(
            "differs between the bare runs themselves: bare, 1 in 1 run and 2 in 1 run",
            self.compare("exit $(grep -c $mode modes)", status=1),
        )

    def test_no_cuda(self):
        result = self.tool("compare", "true", stdin=subprocess.DEVNULL)
        self.assertIn("not compared: gpushim saw no CUDA call", result.stdout)
        self.assertEqual(result.stderr.splitlines()[1], "gpushim: saw no CUDA call from true")

    def test_ctrl_c_gives_the_whole_rounds_even_if_the_program_handles_it(self):
        script = "trap 'exit 0' INT; [ $(wc -l <modes) != 9 ] || kill -INT 0"
        text = self.compare(script, 9, status=-signal.SIGINT, **OWN_GROUP)
        self.assertIn("Runs 2 of each kind", text)
        self.assertEqual(len(self.lines("modes")), 9)

    def test_refusals(self):
        self.assert_refused("compare needs a command: gpushim compare -- ./app", "compare")
        self.assert_refused(
            "--runs 1 is not valid: expected a whole number from 2 to 1000",
            *("compare", "--runs=1", "true"),
        )
        result = self.tool("compare", "no-such-thing", status=127, stdin=subprocess.DEVNULL)
        self.assertEqual(result.stdout, "")
        self.assertIn("gpushim: no-such-thing: command not found\n", result.stderr)


class Speedup(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_double) for name in ("times", "least", "most"))


class NoiseTest(ToolTest):
    def setUp(self):
        super().setUp()
        sources = "policy/speedup.c base/util.c base/complain.c base/printable.c base/progress.c"
        library = self.directory / "speedup.so"
        command = ["gcc", "-D_GNU_SOURCE", "-I.", "-shared", "-fPIC", *sources.split(), "-lm"]
        subprocess.run([*command, "-o", library], cwd=HERE.parents[1] / "report", check=True)
        self.function = ctypes.CDLL(library).speedup_measure
        self.function.restype = Speedup

    def measure(self, before, after):
        array = ctypes.c_double * len(before)
        return self.function(array(*before), array(*after), ctypes.c_size_t(len(before)))

    def test_chance_passes_for_a_difference_about_once_in_100_times(self):
        for count, expected in (4, 0), (5, 2), (8, 90):  # of 70, 252 and 12,870 orders
            times = set(range(1, 2 * count + 1))
            orders = itertools.combinations(times, count)
            found = [self.measure(before, times - set(before)) for before in orders]
            self.assertEqual(sum(not s.least <= 1 <= s.most for s in found), expected)

    def test_a_gain_is_found_in_spite_of_a_disturbed_run(self):
        noise = random.Random(1)
        before, after = ([mean * noise.uniform(0.98, 1.02) for _ in range(10)] for mean in (11, 10))
        found = self.measure(before, [*after[1:], 500])
        self.assertTrue(1 < found.least < 1.1 < found.most, (found.least, found.most))
        self.assertAlmostEqual(found.times, 1.1, delta=0.02)


if __name__ == "__main__":
    unittest.main()
