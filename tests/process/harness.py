"""Runs the scenario programs on the simulated driver, with and without the library."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD"]).resolve()
PARTS = BUILD / "tests/process"
SIM = BUILD / "tests/sim"
TOOL = BUILD / "report/gpushim"
SHIM = BUILD / "shim/libgpushim.so"
UNWINDER = BUILD / "shim/libgpushim-unwind.so"
LOOKUP, LIFE, STACKS, SCARCITY = (PARTS / name for name in ("lookup", "life", "stacks", "scarcity"))

WATCHDOG_SECONDS = 60
LEAK_VERDICT = "gpushim: leaked 4.0 KiB in 1 block\n"

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def library(name):
    return PARTS / f"lib{name}.so"


def functions(site):
    return [frame["function"] for frame in site["frames"]]


class ProcessTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.directory = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.directory)

    def place(self, source, name):
        """Copies a file into the test's directory."""
        target = self.directory / name
        target.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(source, target))

    def alone(self, unwinder=True):
        """A copy of the library that finds no tool."""
        home = "with-unwinder" if unwinder else "alone"
        if unwinder:
            self.place(UNWINDER, f"{home}/{UNWINDER.name}")
        return self.place(SHIM, f"{home}/{SHIM.name}")

    def start(self, *command, preload=(SHIM,), driver=SIM, env=None, **more):
        """In a session of its own, so that whatever it leaves behind can be ended."""
        variables = {
            "PATH": "/usr/bin:/bin",
            "TMPDIR": self.directory,
            "LD_PRELOAD": ":".join(map(str, preload)),
            "LD_LIBRARY_PATH": driver,
        } | (env or {})
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.directory,
            env={name: str(value) for name, value in variables.items() if value != ""},
            text=True,
            start_new_session=True,
            **(streams | more),
        )

    def finish(self, process, status=0):
        try:
            out, err = process.communicate(timeout=WATCHDOG_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            self.fail(f"{process.args} hangs: {process.communicate()}")
        if status is not None:
            self.assertEqual(process.returncode, status, f"{process.args[:5]}\n{err}")
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def shimmed(self, *command, status=0, **more):
        return self.finish(self.start(*command, **more), status)

    def bare(self, *command, **more):
        return self.shimmed(*command, preload=(), **more)

    def same_as_bare(self, *command, preload=(SHIM,), **more):
        """Returns the run under the library, whose stdout and status are those of one without."""
        expected = self.bare(*command, **more)
        result = self.shimmed(*command, preload=preload, **more)
        self.assertEqual(result.stdout.splitlines(), expected.stdout.splitlines())
        return result

    def report(self, captures):
        return json.loads(self.bare(TOOL, "report", "--format", "json", captures).stdout)

    def record(self, *command, env=None, **more):
        """Returns the JSON report of a run, with the run's own output under 'stdout'."""
        captures = tempfile.mkdtemp(dir=self.directory)
        env = {"GPUSHIM_OUTPUT": captures, "GPUSHIM_REPORT": "none"} | (env or {})
        result = self.shimmed(*command, env=env, **more)
        return self.report(captures) | {"stdout": result.stdout}

    def assert_totals(self, report, complete=True, **expected):
        self.assertEqual({name: report["totals"][name] for name in expected}, expected)
        self.assertEqual(report["complete"], complete, report["incomplete_reasons"])

    def assert_incomplete(self, text):
        self.assertIn("incomplete", " ".join(text.splitlines()[-2:]))
        self.assertNotIn("no leaks", text)
