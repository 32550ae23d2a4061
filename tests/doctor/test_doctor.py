"""gpushim doctor, on sound and broken drivers, installations and programs.

usage: test_doctor.py TOOL LIBRARY SIMULATED_DRIVER OLD_DRIVER BROKEN_DRIVER
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

TOOL, LIBRARY, SIMULATED, OLD, BROKEN = (Path(word).resolve() for word in sys.argv[1:6])
MAIN = "int main(void) { return 0; }"
NOBODY = 65534


class DoctorTest(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name).resolve()
        (self.directory / "tmp").mkdir()

    def tearDown(self):
        self.assertEqual(os.listdir(self.directory / "tmp"), [])

    def start(self, *arguments, driver=SIMULATED, tool=TOOL, **variables):
        unwanted = ("GPUSHIM_", "SIM_", "LD_", "CUDA_")
        env = {name: v for name, v in os.environ.items() if not name.startswith(unwanted)}
        env |= {"LD_LIBRARY_PATH": str(driver.parent), "TMPDIR": str(self.directory / "tmp")}
        return subprocess.Popen(
            [tool, "doctor", *arguments],
            cwd=self.directory,
            env=env | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def doctor(self, *arguments, **more):
        """The findings, each unwrapped and with its advice. The verdict has to agree with them."""
        with self.start(*arguments, **more) as process:
            try:
                output, errors = process.communicate(timeout=50)
            finally:
                process.kill()
        self.assertNotIn("\033", output)
        body, _, verdict = output.partition("\n\n")
        findings = [" ".join(text.split()) for text in re.split(r"\n(?=  \S)", body)]
        fails = any(finding.startswith("PROBLEM") for finding in findings)
        self.assertEqual(process.returncode, int(fails), output + errors)
        self.assertIn("will not work" if fails else "will work", verdict)
        return findings

    def assert_finds(self, findings, *patterns):
        """Each pattern is found, and no other warning or problem."""
        for pattern in patterns:
            self.assertTrue(any(re.match(pattern, f) for f in findings), (pattern, findings))
        for finding in findings:
            self.assertRegex(finding, "^(" + "|".join(["ok ", *patterns]) + ")")

    def build(self, flags, source=MAIN, output="app"):
        command = ["gcc", "-xc", "-", "-o", output, *shlex.split(flags)]
        subprocess.run(command, input=source, text=True, cwd=self.directory, check=True)
        return self.directory / output

    def write(self, name, content):
        path = self.directory / name
        path.write_bytes(content)
        path.chmod(0o755)
        return path


class MachineTest(DoctorTest):
    def test_a_sound_machine(self):
        self.assert_finds(
            self.doctor(),
            rf"ok Driver: CUDA 13\.0 \({re.escape(str(SIMULATED))}\)",
            "ok Device: 1 is Simulated GPU, with 1024 MiB",
            "ok Fast mode",
            f"ok Library: {re.escape(str(LIBRARY))}",
            "ok Unwinder",
            "ok Trial run: .* a block was reused",
            "ok Preloads: there are no others",
        )

    def test_old_drivers(self):
        for driver, version in (OLD, "11040"), (OLD, "13000"), (SIMULATED, "12040"):
            self.assert_finds(
                self.doctor(driver=driver, SIM_VERSION=version),
                "warning Fast mode: .* update to a driver of CUDA 12.5",
                "ok Trial run: .* a block was reused",
            )
        self.assert_finds(self.doctor(SIM_VERSION="12050"), "ok Fast mode")
        self.assert_finds(self.doctor(SIM_VERSION="11030"), "PROBLEM Driver: CUDA 11.3 is older")

    def test_a_driver_that_does_not_load(self):
        self.assert_finds(
            self.doctor(driver=self.write("libcuda.so.1", b"")),
            "PROBLEM Driver: loading libcuda.so.1 failed: .* too short .* install NVIDIA's driver",
            "ok Library",
            "ok Unwinder",
        )

    def test_a_driver_without_entry_points(self):
        findings = self.doctor(driver=self.build("-shared", "", "libcuda.so.1"))
        self.assert_finds(findings, "PROBLEM Driver: cuDriverGetVersion failed: .* does not have")

    def test_errors_come_with_their_remedy(self):
        for code, advice in ("34", "stub"), ("100", "CUDA_VISIBLE_DEVICES"), ("803", "reboot"):
            pattern = f"PROBLEM Driver: cuInit failed: error {code}.* What to do: .*{advice}"
            self.assert_finds(self.doctor(SIM_INIT_CODE=code), pattern)

    def test_a_driver_that_breaks_is_survived_and_named(self):
        for at, how, pattern in [
            ("load", "crash", r"loading libcuda.so.1 crashed \(Aborted\).*\\x1b\[2Jlast words"),
            ("cuInit", "exit", "cuInit ended the process with status 0"),
            ("cuDeviceGetCount", "empty", "cuDeviceGetCount failed: there is no device"),
            ("cuMemAlloc_v2", "2", "cuMemAlloc_v2 failed: error 2 .* free some memory"),
            ("cuMemFree_v2", "crash", "cuMemFree_v2 crashed .* without gpushim"),
        ]:
            findings = self.doctor(driver=BROKEN, BROKEN_AT=at, BROKEN_HOW=how)
            self.assert_finds(findings, f"PROBLEM Driver: {pattern}")

    def test_a_crash_under_the_library_is_not_blamed_on_the_driver(self):
        self.assert_finds(
            self.doctor(
                driver=BROKEN, BROKEN_AT="cuInit", BROKEN_HOW="crash", BROKEN_UNDER=LIBRARY.name
            ),
            "ok Driver: CUDA 12.4",
            r"ok Device: 0 is (\\x1b){63},",
            "warning Fast mode",
            "PROBLEM Trial run: under the library only, cuInit crashed",
        )

    def assert_probe_is_gone(self):
        with self.assertRaises(ProcessLookupError):
            os.kill(int((self.directory / "hung").read_text()), 0)

    def test_a_driver_that_hangs_is_given_up(self):
        findings = self.doctor("--timeout=3", driver=BROKEN, BROKEN_AT="cuInit", BROKEN_HOW="hang")
        self.assert_finds(findings, "PROBLEM Driver: cuInit did not finish within 3 s")
        self.assert_probe_is_gone()

    def test_an_interruption_leaves_nothing_behind(self):
        with self.start(driver=BROKEN, BROKEN_AT="load", BROKEN_HOW="hang") as process:
            while not (self.directory / "hung").exists() and process.poll() is None:
                time.sleep(0.01)
            process.terminate()
            self.assertEqual(process.wait(timeout=30), -signal.SIGTERM)
        self.assert_probe_is_gone()

    def test_an_installation_with_parts_missing(self):
        for name in "bin", "lib":
            (self.directory / name).mkdir()
        tool = shutil.copy(TOOL, self.directory / "bin")
        self.assert_finds(self.doctor(tool=tool), "PROBLEM Library: libgpushim.so was not found")
        library = self.write("lib/libgpushim.so", b"text" * 100)
        self.assert_finds(self.doctor(tool=tool), "PROBLEM Library: .* invalid ELF header")
        self.build("-shared", "", library)
        self.assert_finds(
            self.doctor(tool=tool), "warning Unwinder", "PROBLEM Trial run: .* it left no record"
        )
        shutil.copy(LIBRARY, library)
        self.assert_finds(self.doctor(tool=tool), "warning Unwinder: .*libgpushim-unwind.so")


class EnvironmentTest(DoctorTest):
    def test_bad_options(self):
        self.write("rules", b"leak:good\nbad\n")
        self.assert_finds(
            self.doctor(GPUSHIM_POOL="maybe", GPUSHIM_PLOO="1", GPUSHIM_SUPPRESSIONS="rules"),
            "PROBLEM Options: GPUSHIM_POOL=maybe",
            "PROBLEM Options: GPUSHIM_PLOO",
            "PROBLEM Options: rules:2",
        )

    def test_options_that_take_something_away(self):
        self.assert_finds(self.doctor(GPUSHIM_STACK_DEPTH="0"), "warning Unwinder: it is off")
        self.assert_finds(self.doctor(GPUSHIM_CACHE_LIMIT="0"), "warning Trial run: .* not reused")
        self.assert_finds(self.doctor(GPUSHIM_POOL="off"), "ok Trial run: .* GPUSHIM_POOL is off")

    def test_the_trials_write_no_file_of_the_users(self):
        findings = self.doctor(GPUSHIM_OUTPUT="kept", GPUSHIM_REPORT="out", LD_PRELOAD=str(LIBRARY))
        self.assert_finds(findings, "ok Preloads: .* in LD_PRELOAD already", "ok Trial run")
        self.assertEqual(os.listdir(self.directory), ["tmp"])

    def test_other_preloads(self):
        self.build("-shared", "void plain(void) {}", "plain.so")
        self.build("-shared", "void cudaMalloc(void) {}", "rival.so")
        self.assert_finds(
            self.doctor(
                LD_PRELOAD="./plain.so ./rival.so:gone.so", CUDA_INJECTION64_PATH="tool.so"
            ),
            "ok Preloads: ./plain.so",
            "warning Preloads: ./rival.so, in LD_PRELOAD, hooks cudaMalloc",
            "warning Preloads: gone.so, in LD_PRELOAD, does not load",
            "warning Preloads: CUDA_INJECTION64_PATH injects tool.so",
        )

    def test_bad_flags_are_refused(self):
        for flag in "--timeout=0", "--timeout=soon", "--timeout", "--nonsense":
            with self.start(flag) as process:
                output, errors = process.communicate(timeout=50)
            self.assertEqual((process.returncode, output), (2, ""))
            self.assertRegex(errors, f"^gpushim: {flag.split('=')[0]} .*\n$")


class ProgramTest(DoctorTest):
    def test_how_it_was_built(self):
        for flags, *patterns in [
            ("-g", "ok Program: ./app is linked dynamically", "ok Debug information"),
            ("", "warning Debug information: none.* -g"),
            ("-s", "warning Debug information: it is stripped"),
            ("-g -Wl,--build-id=none", "warning Build id"),
            ("-g -static", "PROBLEM Program: ./app is linked statically"),
            ("-g -static-pie", "PROBLEM Program: ./app is linked statically"),
            ("-g -shared", "PROBLEM Program: ./app is a library"),
            ("-g -Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1", "PROBLEM Program: .* musl"),
            ("-g -fsanitize=address", "warning Sanitizer: .*verify_asan_link_order=0"),
        ]:
            self.build(flags)
            self.assert_finds(self.doctor("--", "./app"), *patterns)

    def test_a_separate_debug_file_counts(self):
        self.build("-g")
        split = (
            "objcopy --only-keep-debug app app.debug; objcopy -S --add-gnu-debuglink=app.debug app"
        )
        subprocess.run(["sh", "-ec", split], cwd=self.directory, check=True)
        self.assert_finds(self.doctor("./app"), "ok Debug information")

    def test_foreign_and_damaged_files(self):
        sound = self.build("-g").read_bytes()
        self.write("app", sound[:18] + b"\xf3\0" + sound[20:])
        self.assert_finds(self.doctor("./app"), "PROBLEM Program: .* another architecture")
        for size in 0, 3, 64:
            self.write("app", sound[:size])
            self.assert_finds(self.doctor("./app"), "warning Program: .* was not checked")

    def test_setuid_for_ourselves(self):
        self.build("-g").chmod(0o4755)
        self.skip_without_setuid()
        self.assert_finds(self.doctor("./app"), "warning Program: .* setuid.* another user")

    @unittest.skipIf(os.getuid(), "only root can give a file away")
    def test_setuid_and_setgid_for_another(self):
        self.skip_without_setuid()
        app = self.build("-g")
        os.chown(app, NOBODY, NOBODY)
        for mode, name in (0o4755, "setuid"), (0o2755, "setgid"):
            app.chmod(mode)
            self.assert_finds(self.doctor("./app"), f"PROBLEM Program: ./app is {name}")

    def skip_without_setuid(self):
        if os.statvfs(self.directory).f_flag & os.ST_NOSUID:
            self.skipTest("the temporary directory is mounted nosuid")

    def test_a_script_is_judged_by_its_interpreter_and_never_run(self):
        self.write("script", b"#!/bin/sh\ntouch ran\n")
        self.assert_finds(self.doctor("--", "./script", "-x"), "ok Program: /bin/sh")
        self.assertFalse((self.directory / "ran").exists())
        self.build("-static", output="static")
        self.write("script", b"#!/usr/bin/env -S A=1 static -x\n")
        findings = self.doctor("script", PATH=str(self.directory))
        self.assert_finds(findings, "PROBLEM Program: .*/static is linked statically")
        self.write("script", b"#!./script\n")
        self.assert_finds(self.doctor("./script"), "PROBLEM Program: .* too many levels")

    def test_what_cannot_be_run(self):
        self.write("here", b"")
        os.mkfifo(self.directory / "fifo", 0o755)
        for name, pattern in [
            ("here", r"here is not on PATH What to do: put \./"),
            ("./\033gone", r"cannot run \./\\x1bgone: No such file"),
            ("./fifo", "cannot run ./fifo: it is not a regular file"),
        ]:
            self.assert_finds(self.doctor(name, PATH="/nowhere"), f"PROBLEM Program: {pattern}")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
