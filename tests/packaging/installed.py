"""What every installed tree has to do, however it was installed."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

import example

SHARED = [
    "man/man1/gpushim.1*",
    "bash-completion/completions/gpushim",
    "zsh/*/_gpushim",
    "fish/vendor_completions.d/gpushim.fish",
]


def run(*command, status=0, **more):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **more)
    said = f"{command}: {result.returncode}\n{result.stdout}{result.stderr}"
    assert result.returncode == status, said
    return result


class InstalledTest(unittest.TestCase):
    program: Path  # examples/driver.c
    driver: Path  # the simulated one

    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.scratch = Path(directory.name).resolve()

    def check_main_job(self, prefix, tool=None, program=None, glibc=None):
        tool, program = tool or prefix / "bin/gpushim", program or self.program
        (library,) = prefix.rglob("libgpushim.so")
        self.assertEqual(list(prefix.rglob("libcuda*")), [])
        self.assertTrue((prefix / "include/gpushim.h").is_file())
        # PATH is no help in finding the tool, and only the tool can name a line.
        search = f"{self.driver.parent}:{glibc}" if glibc else str(self.driver.parent)
        away = {"cwd": "/", "env": {"PATH": "/nowhere", "LD_LIBRARY_PATH": search}}
        self.assertRegex(run(tool, "--version", **away).stdout, r"^gpushim \d+\.\d+\.\d+\n$")
        self.assertEqual(run(tool, "library", **away).stdout, f"{library}\n")

        captures = tempfile.mkdtemp(dir=self.scratch)
        preloaded = away | {"env": away["env"] | {"LD_PRELOAD": str(library)}}
        for result in (
            run(program, **preloaded),
            run(tool, "run", "--output", captures, "--", program, **away),
            run(tool, "check", "--", program, status=23, **away),
        ):
            self.assertIn(" 0 wrong", result.stdout)
            leaks = result.stderr.partition("Leaks")[2]
            self.assertIn(f"driver.c:{example.LEAK_LINE}\n", leaks, result.stderr)
            self.assertNotIn("libunwind", result.stderr)
        example.check(json.loads(run(tool, "report", "--format=json", captures, **away).stdout))

        diagnosis = " ".join(run(tool, "doctor", **away).stdout.split())
        self.assertIn(f"Library: {library} ", diagnosis)
        self.assertIn("Unwinder: the private libunwind loads", diagnosis)

    def check_shared_files(self, prefix):
        for pattern in SHARED:
            self.assertEqual(len(list((prefix / "share").glob(pattern))), 1, pattern)
