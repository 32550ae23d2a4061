"""Python frames, held against what each version of Python says of itself."""

import json
import sys

from harness import TOOL, ProcessTest, functions
from interpreters import CALLERS, HERE, PARTS, by_size, find_python, headline, main, marked, place

SCENES = HERE / "scenes.py"
DEPTH = 64
UNREADABLE = "this Python's frames cannot be read"
PROGRAM = """\
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL(sys.argv[1]).start()
block = ctypes.byref(ctypes.c_uint64())
def keep(size):
    cuda.cuMemAlloc_v2(block, ctypes.c_size_t(size))
    cuda.cuMemAlloc_v2(block, ctypes.c_size_t(size + 1))
def load():
    keep(1010)
load()
keep(1020)
(lambda: keep(1030))()
"""
LIFE = """\
import ctypes
cuda, block = ctypes.CDLL("libcuda.so.1"), ctypes.byref(ctypes.c_uint64())
ctypes.CDLL("{callers}").start()
kept = []
for _ in range(500):
    exec("def life_{size}(): cuda.cuMemAlloc_v2(block, ctypes.c_size_t({size}))")
    kept.append(life_{size})
    life_{size}()
"""


def python_frames(site):
    return [place(frame) for frame in site["frames"] if frame["module"] == frame["file"]]


class Versions(ProcessTest):
    def check(self, version):
        python = find_python(version)
        if not python:
            self.skipTest(f"no Python {version}: run scripts/setup")
        report = self.record(python, "-S", SCENES, CALLERS)
        own, sites = json.loads(report["stdout"]), by_size(report)
        self.assertEqual(len({site["id"] for site in sites.values()}), len(sites))
        self.assertNotIn(UNREADABLE, " ".join(report["notes"]))
        self.assertGreater(own["reused"], 10)
        for size, frames in own["frames"].items():
            self.assertEqual(python_frames(sites[int(size)]), frames[:DEPTH], size)
        self.assertEqual([sites[size]["truncated"] for size in (1001, 1010)], [False, True])
        self.assertEqual(sites[1011]["allocations"], 100)
        self.assertEqual(python_frames(sites[1020]), [])

        self.assertEqual(headline(sites[1022]), ["leak", str(SCENES), marked(SCENES, "leak")])
        self.assertEqual(
            headline(sites[1016]), ["odd_code", str(SCENES), marked(SCENES, "package")]
        )
        self.assertEqual(headline(sites[1017]), ["scenes", str(SCENES), marked(SCENES, "library")])
        self.assertEqual(headline(sites[1018])[2], marked(HERE / "callers.c", "native"))
        names = functions(sites[1021])
        self.assertEqual(names[names.index("leak") + 2 :][:3], ["call_back", "scenes", "<module>"])

        self.shimmed(python, "-S", SCENES, CALLERS, "daemons", env={"GPUSHIM_REPORT": "none"})

    def test_3_10(self):
        self.check("3.10")

    def test_3_11(self):
        self.check("3.11")

    def test_3_12(self):
        self.check("3.12")

    def test_3_13(self):
        self.check("3.13")

    def test_3_14(self):
        self.check("3.14")

    def test_3_14_without_gil(self):
        self.check("3.14t")

    def test_3_15(self):
        self.check("3.15")

    def test_a_new_interpreter_gets_none_of_the_last_ones_names(self):
        """Its code objects have the same serial numbers, and often the same addresses."""
        python = find_python("3.14")
        library = python and python.parents[1] / "lib/libpython3.14.so"
        if not library or not library.exists():
            self.skipTest("no libpython3.14: run scripts/setup")
        sizes = range(1001, 1009)
        programs = [LIFE.format(callers=CALLERS, size=size) for size in sizes]
        home = {"PYTHONHOME": python.parents[1]}
        sites = by_size(self.record(PARTS / "restart", library, *programs, env=home))
        found = {size: (headline(site)[0], site["allocations"]) for size, site in sites.items()}
        self.assertEqual(found, {size: (f"life_{size}", 500) for size in sizes})


class Reports(ProcessTest):
    def write(self, text=PROGRAM, name="train.py"):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return sys.executable, "-S", path, CALLERS

    def ids(self, report):
        return {size: site["id"] for size, site in by_size(report).items()}

    def test_ids_outlast_an_unrelated_edit_and_a_move(self):
        before = self.ids(self.record(*self.write()))
        self.assertEqual(len(set(before.values())), 6)
        edited = PROGRAM.replace("def keep", "import os\n\ndef keep").replace(
            "load()\n", "\nload()\n"
        )
        self.assertEqual(self.ids(self.record(*self.write(edited, "moved/train.py"))), before)

    def test_saved_names_keep_ids_once_the_source_has_changed(self):
        captures = self.directory / "captures"
        self.shimmed(*self.write(), env={"GPUSHIM_OUTPUT": captures})
        before = self.ids(self.report(captures))
        self.write("\n" + PROGRAM)
        saved = self.bare(TOOL, "report", "--format", "json", captures)
        self.assertEqual(self.ids(json.loads(saved.stdout)), before)
        self.assertEqual(len(set(self.ids(self.report(captures)).values())), 6)

    def test_suppressions_match_a_function_a_file_or_a_line(self):
        rules = self.directory / "rules"
        for rule, blocks in ("^load$", 2), ("/train.py$", 6), ("train.py:7$", 3):
            rules.write_text(f"leak:{rule}\n")
            verdict = self.shimmed(*self.write(), env={"GPUSHIM_SUPPRESSIONS": rules}).stderr
            self.assertRegex(verdict, f"in {6 - blocks} blocks" if blocks < 6 else "no leaks")

    def test_the_plain_summary_has_python_lines(self):
        stderr = self.shimmed(*self.write(), preload=[self.alone()]).stderr
        self.assertIn(f"keep at {self.directory}/train.py:6\n", stderr)

    def test_python_frames_come_without_libunwind(self):
        sites = by_size(self.record(*self.write(), preload=[self.alone(unwinder=False)]))
        self.assertEqual(headline(sites[1011]), ["keep", f"{self.directory}/train.py", 7])

    def test_owner_rules_see_past_python_frames(self):
        """A library's own state is no leak, unless the stack is cut before its entry point."""
        library = self.place(CALLERS, "libcublas.so")
        text = f"import ctypes\nn = ctypes.CDLL('{library}')\nn.start()\nn.leak_deep(1000, 5)\n"
        for depth, leaked in (64, 0), (3, 1):
            report = self.record(*self.write(text), env={"GPUSHIM_STACK_DEPTH": depth})
            self.assert_totals(report, allocations=1, leaked_blocks=leaked)

    def unknown_python(self):
        return find_python("3.9") or self.skipTest("no Python 3.9: run scripts/setup")

    def against_baseline(self, python, env=None):
        """The checks of one leak and of another of its size, against a baseline of the first."""

        def check(flag, function):
            text = PROGRAM.split("def load")[0] + f"def {function}(): keep(1000)\n{function}()\n"
            command = python, *self.write(text)[1:]
            return self.bare(TOOL, "check", flag, "known", "--", *command, status=None, env=env)

        return check("--write-baseline", "old"), *(check("--baseline", f) for f in ("old", "new"))

    def test_a_baseline_tells_python_functions_apart(self):
        for env in None, {"GPUSHIM_STACK_DEPTH": 2}:
            runs = self.against_baseline(sys.executable, env)
            self.assertEqual([run.returncode for run in runs], [0, 0, 23])

    def test_no_baseline_matches_by_the_interpreter_alone(self):
        for env in None, {"GPUSHIM_STACK_DEPTH": 2}:
            runs = self.against_baseline(self.unknown_python(), env)
            self.assertEqual([run.returncode for run in runs], [0, 23, 23])
            for run in runs:
                self.assertIn("no baseline can excuse", run.stderr)
                self.assertIn(UNREADABLE, run.stderr)

    def test_doctor_says_whether_frames_can_be_read(self):
        def doctor(python):
            return self.bare(TOOL, "doctor", "--", python, status=None).stdout

        self.assertRegex(doctor(self.unknown_python()), r"Python:? +the frames of \S*python3\.9")
        for python in filter(None, map(find_python, ("3.10", "3.14t", "3.15"))):
            self.assertIn("leaks will have Python lines", doctor(python))

    def test_an_unknown_version_gets_native_frames(self):
        report = self.record(self.unknown_python(), *self.write()[1:])
        self.assertIn(UNREADABLE, " ".join(report["notes"]))
        self.assert_totals(report, allocations=6)
        for site in report["sites"]:
            self.assertIn("ffi_call", functions(site))
            self.assertNotIn("keep", functions(site))


if __name__ == "__main__":
    main()
