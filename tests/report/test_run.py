"""gpushim run, with shell commands that leave captures where the library would."""

import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

from captures import HERE, TOOL, Capture, ToolTest, clean_environment

NO_CUDA = "gpushim: saw no CUDA call from %s, so nothing was checked\n"
LEAVE = 'cp record "$GPUSHIM_OUTPUT/1.gpushim"'


class RunTest(ToolTest):
    def setUp(self):
        """Runs a copy of the tool beside an empty library, which works in any build."""
        super().setUp()
        self.temporary = self.directory / "tmp"
        self.temporary.mkdir()
        self.copy = self.install("bundle")

    def tearDown(self):
        self.assertEqual(os.listdir(self.temporary), [])

    def install(self, name):
        root = self.directory / name
        (root / "bin").mkdir(parents=True)
        (root / "lib").mkdir()
        command = ["gcc", "-shared", "-xc", "/dev/null", "-o", root / "lib/libgpushim.so"]
        subprocess.run(command, check=True)
        return shutil.copy(TOOL, root / "bin")

    def run_shell(self, script, *flags, env=None, **more):
        env = {"TMPDIR": str(self.temporary)} | (env or {})
        return self.tool("run", *flags, "--", "sh", "-c", script, env=env, tool=self.copy, **more)

    def variables(self, *flags, **env):
        lines = self.run_shell("env", *flags, env=env).stdout.splitlines()
        return dict(line.split("=", 1) for line in lines if "=" in line)

    def test_streams_and_status_are_the_commands(self):
        result = self.run_shell("cat; exit 7", input="hello", status=7)
        self.assertEqual((result.stdout, result.stderr), ("hello", NO_CUDA % "sh"))
        self.run_shell("kill -SEGV $$", status=-signal.SIGSEGV)
        self.run_shell("kill -KILL $$", status=-signal.SIGKILL)

    def test_commands_that_cannot_run(self):
        for command, status, message in [
            ("no-such-thing", 127, "no-such-thing: command not found"),
            (self.write("./text", ""), 126, "cannot run ./text: Permission denied"),
        ]:
            result = self.tool("run", command, status=status)
            self.assertEqual(result.stderr, f"gpushim: {message}\n")

    def test_flags_become_variables(self):
        self.write("rules", "")
        flags = "--fill=auto --fast --po off --output a/b --report r.%p --suppressions rules"
        variables = self.variables(*flags.split(), GPUSHIM_POOL="on", GPUSHIM_STACK_DEPTH="9")
        self.assertEqual(
            {name: value for name, value in variables.items() if name.startswith("GPUSHIM_")},
            {
                "GPUSHIM_FILL": "auto",
                "GPUSHIM_KEEP_ASYNC": "on",
                "GPUSHIM_WAIT": "never",
                "GPUSHIM_POOL": "off",
                "GPUSHIM_STACK_DEPTH": "9",
                "GPUSHIM_OUTPUT": f"{self.directory}/a/b",
                "GPUSHIM_REPORT": f"{self.directory}/r.%p",
                "GPUSHIM_SUPPRESSIONS": f"{self.directory}/rules",
            },
        )
        self.assertEqual(self.variables("--report", "none")["GPUSHIM_REPORT"], "none")

    def test_refusals(self):
        for arguments, env, message in [
            ("--pool maybe true", {}, "--pool maybe is not valid: expected on or off"),
            ("--output -- true", {}, "--output needs a value"),
            ("--bogus true", {}, "--bogus is not a flag: see 'gpushim run --help'"),
            ("--bogus=1 true", {}, "--bogus is not a flag: see 'gpushim run --help'"),
            ("--pool=on -xo true", {}, "-x is not a flag: see 'gpushim run --help'"),
            ("--fast=1 true", {}, "--fast takes no value"),
            ("--f true", {}, "--f could mean --format or --fast or --fill"),
            ("--pool", {}, "--pool needs a value"),
            ("--pool= true", {}, "--pool needs a value"),
            ("-o -- true", {}, "-o needs a value"),
            ("-o no/r.html echo ran", {}, "cannot write to no/r.html: No such file or directory"),
            ("--fast --", {}, "run needs a command: gpushim run -- ./app"),
            ("true", {"GPUSHIM_POL": "on"}, "GPUSHIM_POL is not an option"),
            ("true", {"GPUSHIM_POOL": "2"}, "GPUSHIM_POOL=2 is not valid: expected on or off"),
        ]:
            self.assert_refused(message, "run", *arguments.split(), env=env)

    def test_the_library_goes_last_and_once(self):
        library = f"{self.directory}/bundle/lib/libgpushim.so"
        asan = "verify_asan_link_order=0"
        variables = self.variables(LD_PRELOAD=f"{library} libm.so.6", ASAN_OPTIONS=asan)
        self.assertEqual(variables["LD_PRELOAD"], f"libm.so.6:{library}")
        self.assertEqual(variables["ASAN_OPTIONS"], f"{asan}:{asan}")

    def test_awkward_install_path(self):
        self.copy = self.install("my tools: new")
        result = self.run_shell("cat /proc/self/maps")
        self.assertIn("my tools: new/lib/libgpushim.so", result.stdout)
        self.assertEqual(result.stderr, NO_CUDA % "sh")

    def test_missing_library(self):
        os.remove(self.directory / "bundle/lib/libgpushim.so")
        self.assertIn("cannot find libgpushim.so", self.run_shell("true", status=2).stderr)

    def test_library_prints_the_path_that_run_preloads(self):
        library = self.directory / "bundle/lib/libgpushim.so"
        (self.directory / "link").symlink_to(self.copy)
        env = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"}
        result = self.tool("library", tool="./link", env=env)
        self.assertEqual((result.stdout, result.stderr), (f"{library}\n", ""))
        self.assert_refused(
            f"LD_PRELOAD cannot hold {self.directory}/a b/lib/libgpushim.so, which has a space, "
            "a colon or a $: move it, or use 'gpushim run'",
            "library",
            tool=self.install("a b"),
        )
        library.unlink()
        result = self.tool("library", tool=self.copy, status=2)
        self.assertEqual(result.stdout, "")
        self.assertIn("cannot find libgpushim.so", result.stderr)

    def record(self, **header):
        capture = Capture(host=socket.gethostname().encode(), **header)
        capture.site(live=1)
        self.write("record", capture)

    def test_reports_only_for_processes_that_could_not(self):
        self.record(state=1)
        self.assertEqual(self.run_shell(LEAVE).stderr, "")
        self.record(state=0)
        report = self.run_shell(f"{LEAVE}; kill -ABRT $$", status=-signal.SIGABRT).stderr
        self.assertEqual(report, self.text("record"))
        self.assertEqual(self.run_shell(LEAVE, "--report=none").stderr, "")
        self.run_shell(LEAVE, "--report=crash.%p")
        self.assertEqual((self.directory / "crash.100").read_text(), report)

    def test_other_runs_in_a_kept_directory_are_left_alone(self):
        later, dead = time.time_ns() + 10**12, 1 << 30
        self.record(state=0, start_ns=1, pid=dead)
        self.assertEqual(self.run_shell(LEAVE, "--output=kept").stderr, NO_CUDA % "sh")
        self.record(state=0, start_ns=later, pid=os.getpid())
        self.assertEqual(self.run_shell(LEAVE, "--output=kept").stderr, "")
        self.record(state=0, start_ns=later, pid=dead)
        self.assertEqual(self.run_shell(LEAVE, "--output=kept").stderr, self.text("record"))
        self.assertEqual(os.listdir(self.directory / "kept"), ["1.gpushim"])

    def start(self, script, *prefix, **more):
        """Returns once the script has printed a line."""
        process = subprocess.Popen(
            [*prefix, self.copy, "run", "sh", "-c", script],
            cwd=self.directory,
            env=clean_environment(TMPDIR=str(self.temporary)),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **more,
        )
        self.addCleanup(process.kill)
        process.stdout.readline()
        return process

    def test_signals_reach_the_command(self):
        process = self.start("trap 'exit 9' TERM; echo; while :; do sleep 0.05; done")
        process.terminate()
        process.communicate(timeout=60)
        self.assertEqual(process.returncode, 9)

    def test_ctrl_c(self):
        self.record(state=0)
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        prefix = "setsid", "--ctty", "env", "--default-signal=INT"
        process = self.start(f"{LEAVE}; echo; exec sleep 60", *prefix, stdin=theirs)
        os.write(ours, b"\x03")
        self.assertEqual(process.communicate(timeout=60)[1], self.text("record"))
        self.assertEqual(process.returncode, -signal.SIGINT)

    def test_the_command_inherits_ignored_signals_and_the_mask(self):
        prefix = ["--ignore-signal=CHLD,HUP", "--block-signal=USR1"]
        probe = ["grep", "^Sig[BI]", "/proc/self/status"]
        self.assertEqual(
            self.tool(*prefix, self.copy, "run", *probe, tool="env").stdout,
            self.tool(*prefix, *probe, tool="env").stdout,
        )

    def test_finds_the_library_in_the_build_tree(self):
        library = Path(TOOL).resolve().parents[1] / "shim/libgpushim.so"
        self.write(
            "static.c",
            '#include <stdio.h>\n#include <stdlib.h>\nint main() { puts(getenv("LD_PRELOAD")); }',
        )
        subprocess.run(["gcc", "-static", "static.c"], cwd=self.directory, check=True)
        self.assertEqual(self.tool("run", "./a.out").stdout, f"{library}\n")

    def test_help_and_manual_come_from_the_table(self):
        table = self.tool("options-table").stdout
        manual = (HERE.parents[1] / "docs/options.md").read_text()
        self.assertEqual(
            manual[manual.index("| Variable |") :],
            table,
            "docs/options.md must end with the output of 'gpushim options-table'",
        )
        flags = re.findall(r"^\| `(\w+)` \| `(\S+)`", table, re.MULTILINE)
        usage = self.tool("run", "--help").stdout
        self.assertEqual(
            re.findall(r"^  (--\S+) \S+ +(GPUSHIM_\w+)", usage, re.MULTILINE),
            [f[::-1] for f in flags],
        )
        self.assertIn(("GPUSHIM_POOL", "--pool"), flags)
        self.assertRegex(self.tool("--version").stdout, r"^gpushim \d+\.\d+\.\d+\n$")


if __name__ == "__main__":
    unittest.main()
