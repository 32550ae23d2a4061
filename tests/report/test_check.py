"""gpushim check from end to end: the real library, on the simulated driver."""

import json
import os
import shutil
import signal
import subprocess
import sys
import unittest

from captures import TOOL, clean_environment
from github import check_sarif
from simulated import LIBRARY, SimulatedTest

SOURCE = """void forget(void) { TAKE(2048); }
int main(int argc, char **argv) {
    start();
    const char *mode = argc > 1 ? argv[1] : "";
    if (strstr(mode, "idle")) return 0;
    block kept = TAKE(1 << 20);
    for (int i = 0; i < 9; i++) GIVE(TAKE(1024));
    if (strstr(mode, "leak")) forget();
    if (strstr(mode, "quit")) execlp("true", "true", NULL);
    if (strstr(mode, "kill")) raise(SIGKILL);
    if (strstr(mode, "pause")) puts("ready"), fflush(stdout), pause();
    GIVE(kept);
    if (strstr(mode, "twice")) GIVE(kept);
    return strstr(mode, "fail") ? 7 : 0;
}
"""

LEAKED = "check failed: leaked 2.0 KiB in 1 block"

CUPY = """
import os, sys
class ndarray:
    def __del__(self, write=os.write, finalizing=sys.is_finalizing):
        write(1, b"late" if finalizing() else b"freed")
class cuda:
    allocator = "pool"
    def set_allocator(allocator):
        cuda.allocator = allocator
"""

SCRIPT = """
import ctypes, os, sys, cupy
print(cupy.cuda.allocator, os.getenv("PYTORCH_NO_CUDA_MEMORY_CACHING"), sys.customized)
class Log:
    def flush(self):
        os.write(1, words[0])
words = [b", flushed"]
model = {"layers": [cupy.ndarray()]}
ctypes.pythonapi.Py_IncRef(ctypes.py_object(globals()))
sys.stdout.flush()
sys.stdout = Log()
"""


class CheckTest(SimulatedTest):
    def setUp(self):
        super().setUp()
        self.compile(SOURCE)

    def test_statuses(self):
        incomplete = "the record is incomplete; it ends with 1.0 MiB in 1 block still allocated"
        no_cuda = "saw no CUDA call, so nothing was checked"
        idle = "saw no allocation, so nothing was checked for leaks"
        for line, status, verdict in [
            ("./app", 0, "passed: no leaks in 10 allocations"),
            ("./app leak", 23, "failed: leaked 2.0 KiB in 1 block"),
            ("./app twice", 23, "failed: 1 bad free; no leaks in 10 allocations"),
            (
                "./app leak,fail",
                7,
                "failed: the command exited with status 7; leaked 2.0 KiB in 1 block",
            ),
            ("./app kill", -9, f"failed: the command died by signal 9 (Killed); {incomplete}"),
            ("./app quit", 24, f"failed: {incomplete} (--allow-incomplete would pass it)"),
            (
                "--allow-empty ./app quit",
                24,
                f"failed: {incomplete} (--allow-incomplete would pass it)",
            ),
            ("--allow-incomplete ./app quit", 0, f"passed: {incomplete}"),
            ("true", 24, f"failed: {no_cuda} (--allow-empty would pass it)"),
            ("--allow-incomplete true", 24, f"failed: {no_cuda} (--allow-empty would pass it)"),
            ("--allow-empty true", 0, f"passed: {no_cuda}"),
            ("./app idle", 24, f"failed: {idle} (--allow-empty would pass it)"),
            ("./missing", 127, f"failed: the command exited with status 127; {no_cuda}"),
        ]:
            self.assertEqual(self.check(line, status=status), f"check {verdict}")

    def test_github_takes_the_sarif_of_a_command_that_failed(self):
        self.check("-o r.sarif ./app leak,fail", status=7)
        log = json.loads((self.directory / "r.sarif").read_text())
        check_sarif(self, log)
        self.assertIn("the command exited with status 7", json.dumps(log["runs"][0]["invocations"]))

    def test_fast_gives_way_to_a_flag(self):
        for flags, values in [("", "never none"), ("--fill poison", "never poison")]:
            script = 'echo "$GPUSHIM_WAIT $GPUSHIM_FILL"; ./app'
            result = self.tool("check", *flags.split(), "--fast", "sh", "-c", script)
            self.assertEqual(result.stdout, values + "\n")

    def test_one_report_covers_all_children(self):
        script = "./app; (cd / && $OLDPWD/app leak); ./app 2>/dev/null; echo done"
        env = {"GPUSHIM_LEAK_EXITCODE": "42"}
        result = self.tool("check", "-o", "r.json", "sh", "-ec", script, status=23, env=env)
        self.assertEqual(result.stdout, "done\n")
        self.assertEqual(result.stderr.count("Leaks, largest first"), 1)
        self.assertRegex(result.stderr, r"2.0 KiB  \S+app leak \(pid \d+\)\n")
        report = json.loads((self.directory / "r.json").read_text())
        self.assertEqual(
            [p["leaked_bytes"] for p in report["processes"] if p["leaked_bytes"]], [2048]
        )
        self.assertEqual((report["totals"]["allocations"], report["gate"]["passed"]), (31, False))

    def test_a_leak_outweighs_an_incomplete_record(self):
        self.assertEqual(
            self.check("sh -c './app quit; ./app leak'", status=23),
            f"{LEAKED}; the record is incomplete",
        )

    def test_a_child_that_outlives_the_command(self):
        self.assertEqual(self.check("sh -c './app; (sleep 0.1; ./app leak) &'", status=23), LEAKED)

    def test_a_signal_ends_the_wait_for_a_daemon(self):
        daemon = (
            "while kill -0 $$; do sleep 0.01; done 2>/dev/null; sleep 0.1; kill $PPID; read x <&3"
        )
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        script = f"./app; exec 3<&0; ({daemon}) >/dev/null 2>&1 &"
        text = self.tool("check", "sh", "-c", script, stdin=reader).stderr
        self.assertRegex(text, r"sh \(pid \d+\) outlived the command")

    def test_ctest(self):
        if not shutil.which("ctest"):
            self.skipTest("no ctest")
        self.write("CTestTestfile.cmake", "add_test(a ./app)\nadd_test(b ./app leak)\n")
        self.assertEqual(self.check("ctest -j2", status=23), LEAKED)
        self.check("ctest -R a")

    def test_a_check_inside_a_check_counts_in_both(self):
        script = f"./app leak; '{TOOL}' check ./app; echo $?"
        result = self.tool("check", "sh", "-c", script, status=23)
        self.assertEqual(result.stdout, "0\n")
        self.assertIn("(2 processes)", result.stderr)

    def test_signals_reach_the_command(self):
        process = subprocess.Popen(
            [TOOL, "check", "./app", "pause"],
            cwd=self.directory,
            env=clean_environment(**self.environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.kill)
        process.stdout.readline()
        process.terminate()
        self.assertIn("1.0 MiB in 1 block  main at app.c:6", process.communicate(timeout=60)[1])
        self.assertEqual(process.returncode, -signal.SIGTERM)

    def test_kept_captures_of_other_runs_do_not_count(self):
        self.check("--output kept ./app leak", status=23)
        self.check("--output kept ./app")
        self.assertEqual(
            [name.split(".")[-1] for name in os.listdir(self.directory / "kept")], ["gpushim"] * 2
        )
        self.assertEqual(self.verdict("kept"), "leaked 2.0 KiB in 1 block")

    def test_a_damaged_capture_does_not_pass(self):
        script = "./app; : >$GPUSHIM_OUTPUT/x.gpushim"
        text = self.tool("check", "sh", "-c", script, status=24).stderr
        self.assertIn("a process left no usable record: the file is empty", text)

    def test_budgets(self):
        self.check("--max-peak 1025K --max-allocations 10 ./app")
        for flag, text in [
            ("--max-peak 512k", "the peak of 1.0 MiB is over the budget of 512 KiB"),
            ("--max-peak 1M", "the peak of 1,049,600 bytes is over the budget of 1,048,576"),
            ("--max-allocations 0", "10 allocations, over the budget of 0"),
        ]:
            self.assertEqual(
                self.check(f"{flag} ./app", status=23),
                f"check failed: {text}; no leaks in 10 allocations",
            )
        self.check("--max-peak 1025K --max-allocations 20 sh -c './app; ./app'")
        self.check("--max-allocations 19 sh -c './app; ./app'", status=23)

    def test_adopting_a_baseline(self):
        self.check("--write-baseline known ./app leak,twice")
        self.compile(SOURCE.replace("{ TAKE", '{\n puts("an edit");\n TAKE'), "-g -O2")
        self.assertEqual(
            self.check("--baseline known ./app leak,twice"),
            "check passed: no new leaks; 2.0 KiB in 1 block leaked as in the baseline",
        )
        before = (self.directory / "known").read_text()
        for command, status in (
            ("sh -c './app leak; ./app leak'", 23),
            ("./app fail", 7),
            ("true", 24),
        ):
            self.check(f"--baseline known --write-baseline known {command}", status=status)
            self.assertEqual((self.directory / "known").read_text(), before)
        self.check("--baseline known --write-baseline known ./app")
        self.check("--baseline known ./app leak", status=23)

    def test_written_rules_serve_the_gate_and_a_bare_preload(self):
        self.check("--write-suppressions rules ./app leak", status=23)
        self.check("--suppressions rules ./app leak")
        env = {"LD_PRELOAD": LIBRARY, "GPUSHIM_LEAK_EXITCODE": "42"}
        self.tool("leak", tool="./app", env=env, status=42)
        self.tool("leak", tool="./app", env=env | {"GPUSHIM_SUPPRESSIONS": "rules"})

    def test_where_the_report_goes(self):
        result = self.tool("check", "--report=log", "--format=json", "./app", "leak", status=23)
        self.assertEqual(result.stderr, f"gpushim: {LEAKED}\n")
        self.assertEqual(json.loads(result.stdout)["gate"]["verdict"], LEAKED)
        self.assertIn("forget at app.c:1", (self.directory / "log").read_text())

    def test_the_last_line_names_what_was_not_written(self):
        for flags, names in [
            ("-o /dev/full -o r.json", "/dev/full"),
            ("--write-baseline /dev/full", "/dev/full"),
            ("--report /dev/full", "/dev/full"),
            ("--report no/log -o /dev/full", f"/dev/full, {self.directory}/no/log"),
            ("--report none -o /dev/full", "/dev/full"),
        ]:
            self.assertEqual(
                self.check(f"{flags} ./app", status=2),
                f"check failed: did not write {names}; no leaks in 10 allocations",
            )
        self.assertTrue(json.loads((self.directory / "r.json").read_text())["gate"]["passed"])
        leaked = "did not write /dev/full; leaked 2.0 KiB in 1 block"
        self.assertEqual(
            self.check("--output kept --write-suppressions /dev/full ./app leak", status=23),
            f"check failed: {leaked}",
        )
        text = self.tool("report", "-o", "-", "-o", "/dev/full", "kept", status=2).stdout
        self.assertEqual(text.splitlines()[-1], f"gpushim: {leaked}")
        for mode, status in ("", 0), ("fail", 7):
            self.assertTrue(
                self.tool("run", "-o", "/dev/full", "./app", mode, status=status).stderr.endswith(
                    "gpushim: cannot write to /dev/full: No space left on device\n"
                )
            )

    def test_captures_that_cannot_be_kept(self):
        block = 'cd "$GPUSHIM_OUTPUT"; mkdir ../$(ls *.gpushim)'
        for flags in "--output a", "--output b --repeat 2":
            self.assertRegex(
                self.check(f"{flags} sh -c './app; {block}'", status=2),
                "^check failed: did not write the captures; ",
            )
        self.assertEqual(len(list(self.directory.glob("a/*/*.gpushim"))), 1)
        for arguments, message in [
            (["--output=c", "-o", "r.json", "sh", "-c", f"./app; {block}"], "cannot move the"),
            (["--output=app/x", "./app"], "cannot keep"),
        ]:
            last = self.tool("run", *arguments).stderr.splitlines()[-1]
            self.assertRegex(last, f"^gpushim: {message} captures .*: (Is|Not) a directory$")

    def test_run_merges_its_processes_into_each_file(self):
        self.tool("run", "--output=kept", "./app", "leak")
        endings = "txt", "json", "html", "folded", "pb.gz", "pftrace", "xml", "sarif"
        flags = [f"-or.{ending}" for ending in endings]
        script = "./app leak; ./app kill; cd /; $OLDPWD/app leak,fail"
        errors = self.tool("run", "--output=kept", *flags, "sh", "-c", script, status=7).stderr
        self.assertEqual(errors.count("gpushim: leaked 2.0 KiB in 1 block\n"), 2)
        self.assertIn("it ends with 1.0 MiB in 1 block still allocated", errors)
        self.assertNotIn("gpushim-new", errors)
        files = {ending: (self.directory / f"r.{ending}").read_bytes() for ending in endings}
        self.assertEqual(len(set(files.values())), len(endings))
        self.assertIn(b"<html", files["html"])
        self.assertNotIn(b"check failed", files["txt"])
        leaks = [process["leaked_bytes"] for process in json.loads(files["json"])["processes"]]
        self.assertEqual((len(leaks), leaks.count(2048)), (3, 2))
        self.assertEqual(len(list(self.directory.glob("kept/*"))), 4)

    def test_run_with_a_file_keeps_its_statuses(self):
        result = self.tool("run", "--format=json", "./app", "leak")
        self.assertEqual(json.loads(result.stdout)["totals"]["leaked_bytes"], 2048)
        self.tool("run", "-or.json", "--leak-exitcode=42", "./app", "leak", status=42)
        self.tool("run", "-or.json", "./app", "kill", status=-signal.SIGKILL)
        self.assertIn("saw no CUDA call", self.tool("run", "-or.txt", "true").stderr)
        self.assertIn("saw no CUDA call", (self.directory / "r.txt").read_text())

    def test_mistakes_are_refused_before_the_command_runs(self):
        self.write("rules", "leak:a\n")
        for flags, message in [
            ("-o no/r.xml", "cannot write to no/r.xml: No such file or directory"),
            ("--write-baseline tmp", "cannot write to tmp: Is a directory"),
            (
                "--output app/x",
                f"cannot keep captures in {self.directory}/app/x: Not a directory",
            ),
            ("--max-peak 1x", "--max-peak 1x is not valid: expected a size such as 512M or 4GiB"),
            ("--max-allocations -1", "--max-allocations -1 is not valid: expected a whole number"),
            ("--repeat 1", "--repeat 1 is not valid: expected a whole number above 1"),
            ("--max 1", "--max could mean --max-peak or --max-allocations or --max-growth"),
            ("--baseline", "--baseline needs a value"),
            ("--source-root no", "--source-root no: No such file or directory"),
            ("--leak-exitcode 1", "--leak-exitcode is not a flag: see 'gpushim check --help'"),
            (
                "--suppressions rules -o rules",
                "writing the report to rules would destroy the suppression file",
            ),
        ]:
            self.assert_refused(message, "check", *flags.split(), "--", "echo", "ran")

    def test_framework_pools_off(self):
        self.write("modules/cupy/__init__.py", CUPY)
        self.write("modules/sitecustomize.py", "import sys; sys.customized = True")
        command = sys.executable, "-B", self.write("script.py", SCRIPT)
        env = {"PYTHONPATH": "modules"}
        self.assertRegex(
            self.tool("run", *command, env=env).stdout, "^pool None True\n(, flushed)+$"
        )
        for start in ["run"], ["check", "--allow-empty"]:
            result = self.tool(*start, "--no-framework-pools", *command, env=env)
            self.assertRegex(result.stdout, "^None 1 True\n(, flushed)?freed(, flushed)+$")

    def test_pythonpath_stays_the_users_own(self):
        show = "import os, sys; print(os.environ.get('PYTHONPATH'), 'sitecustomize' in sys.modules)"
        script = f'echo ${{PYTHONPATH:-src}}; PYTHONPATH=x $0 -c "{show}"'
        result = self.tool("run", "sh", "-c", script, sys.executable, env={"PYTHONPATH": ""})
        self.assertEqual(result.stdout, "src\nx True\n")


if __name__ == "__main__":
    unittest.main()
