"""Large reports: memory, progress, interruptions, and matching among many sites."""

import json
import os
import resource
import select
import signal
import subprocess
import time
import unittest
from functools import partial

from captures import KIB, MIB, TOOL, Capture, clean_environment
from programs import ProgramTest

OUT_OF_MEMORY = "gpushim: out of memory on the host, while making the report\n"


def deep(sites):
    capture = Capture()
    callers = [("/gone/app", 16 + i) for i in range(40)]
    for i in range(sites):
        capture.site([("/gone/app", 100 + i), *callers], live=1)
    return capture


def limit_memory(size):
    return partial(resource.setrlimit, resource.RLIMIT_AS, (size, size))


class ScaleTest(ProgramTest):
    def run_within(self, size, *arguments):
        return subprocess.run(
            [TOOL, *arguments],
            cwd=self.directory,
            env=clean_environment(),
            capture_output=True,
            text=True,
            preexec_fn=limit_memory(size),
            check=False,
        )

    def least_to_start(self):
        sizes = range(2 * MIB, 64 * MIB, 256 * KIB)
        return next(size for size in sizes if self.run_within(size, "--version").returncode == 0)

    def test_a_report_is_the_same_or_says_that_memory_ran_out(self):
        calls = "".join(f"void f{i}(void) {{ probe({i + 1}); }}\n" for i in range(60))
        body = "".join(f"f{i}();" for i in range(60))
        # Unpacking this can fail while all else would fit, and libdw then just finds no lines.
        ballast = r'asm(".pushsection .debug_line; .subsection 9; .zero 4 << 20; .popsection");'
        self.build("app.c", f"{calls}{ballast} int main(void) {{ {body} }}", "gcc -g -gz")
        self.write("capture", self.record())
        self.text("capture", "-o", "old.json")
        least = self.least_to_start()
        for words in (
            ["report", "capture", "--format=html", "--baseline=old.json"],
            ["report", "capture", "--format=pprof"],
        ):
            self.tool(*words, "-o", "expected")
            for size in range(least, 256 * MIB, 256 * KIB):
                self.write("out", "old")
                result = self.run_within(size, *words, "-o", "out")
                if not result.returncode:
                    break
                self.assertEqual((result.returncode, result.stderr), (2, OUT_OF_MEMORY), size)
                self.assertEqual([p.read_text() for p in self.directory.glob("out*")], ["old"])
            self.assertGreater(size, least)
            out, expected = ((self.directory / name).read_bytes() for name in ("out", "expected"))
            self.assertTrue(out == expected, (words, size))

    def test_json_is_written_and_read_in_less_memory_than_its_size(self):
        self.write("capture", deep(5000))
        room = self.least_to_start() + 20 * MIB
        self.assertEqual(self.run_within(room, "report", "-o", "a.json", "capture").stderr, "")
        self.assertGreater((self.directory / "a.json").stat().st_size, 20 * MIB)
        result = self.run_within(room, "report", "--baseline=a.json", "-o", "a.xml", "capture")
        self.assertEqual(result.stderr, "")
        self.assertIn("no new leaks", (self.directory / "a.xml").read_text())

    def start_writing(self, stderr, **more):
        """Returns the tool, stopped in the middle of a file."""
        self.write("capture", deep(5000))
        words = [TOOL, "report", "-o", "a.json", "capture"]
        environment = clean_environment(TERM="xterm")
        tool = subprocess.Popen(words, cwd=self.directory, env=environment, stderr=stderr, **more)
        self.addCleanup(tool.kill)
        while not any(path.stat().st_size for path in self.directory.glob("*.part")):
            self.assertIsNone(tool.poll())
        tool.send_signal(signal.SIGSTOP)
        return tool

    def test_an_interrupted_report_leaves_no_file(self):
        tool = self.start_writing(None)
        tool.terminate()
        tool.send_signal(signal.SIGCONT)
        self.assertEqual(tool.wait(), -signal.SIGTERM)
        self.assertEqual(os.listdir(self.directory), ["capture"])

    def test_long_work_shows_progress_on_a_terminal_only(self):
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)

        def take_terminal():
            os.setsid()
            os.close(os.open(os.ttyname(terminal), os.O_RDWR))

        shown = self.start_writing(terminal, preexec_fn=take_terminal)
        self.directory /= "second"
        piped = self.start_writing(subprocess.PIPE)
        time.sleep(1.1)
        for tool in shown, piped:
            tool.send_signal(signal.SIGCONT)
        self.assertEqual((piped.communicate()[1], shown.wait()), (b"", 0))
        said = b""
        while select.select([screen], [], [], 0.1)[0]:
            said += os.read(screen, 4096)
        self.assertRegex(said, rb"^(gpushim: [a-z ]+, \d+%\x1b\[K\r|\x1b\[K)+$")
        self.assertIn(b"writing sites", said)
        self.assertTrue(said.endswith(b"\r\x1b[K"))

    def test_a_baseline_too_different_to_match_whole_says_so(self):
        capture = Capture()
        inner = capture.named_frame("make", "a.py", 2, 1)
        for i in range(7200):
            capture.site([inner, capture.named_frame(f"caller{i}", "a.py", 2, 1)], live=1)
        entry = {"kind": "device", "leaked_blocks": 1, "leaked_bytes": KIB}
        leaks = [entry | {"functions": ["make", f"old{i}"]} for i in range(7200)]
        self.write("known", json.dumps({"version": 1, "leaks": leaks}))
        self.assertIn("too many leaks differ", self.text(capture, "--baseline=known"))


if __name__ == "__main__":
    unittest.main()
