"""gpushim diff, over real runs of a program that is edited and rebuilt between them."""

import json
import shutil
import unittest

from captures import Capture
from simulated import LIBRARY, SimulatedTest

OLD = """void steady(void) { GIVE(TAKE(100)); GIVE(TAKE(200)); }
void step(void) { GIVE(TAKE(1024)); }
void fixed(void) { TAKE(4096); }
void dropped(void) { GIVE(TAKE(5)); }
int main(void) {
    start(); steady(); fixed(); dropped();
    for (int i = 0; i < 2; i++) step();
    return END;
}
"""

NEW = """
void steady(void) {
    puts("an edit");
    GIVE(TAKE(100));
    GIVE(TAKE(200));
}
void step(void) { GIVE(TAKE(1024)); }
void fixed(void) { GIVE(TAKE(4096)); }
void added(void) { TAKE(2048); }
int main(void) {
    start(); added();
    steady(); fixed();
    for (int i = 0; i < 5; i++) step();
}
"""

TEXT = """\
gpushim: from old to new
                        Old         New      Change
  Allocations             6           9          +3
  Bytes             6.3 KiB    11.3 KiB    +5.0 KiB
  Peak              5.0 KiB     6.0 KiB    +1.0 KiB
  Live              4.0 KiB     2.0 KiB    -2.0 KiB
  Live blocks             1           1           =
  Leaked            4.0 KiB     2.0 KiB    -2.0 KiB
  Leaked blocks           1           1           =

          Allocations      Bytes       Peak       Live   Blocks     Leaked  Site
  new              +1   +2.0 KiB   +2.0 KiB   +2.0 KiB       +1   +2.0 KiB  added at app.c:9
  changed           =          =          =   -4.0 KiB       -1   -4.0 KiB  fixed at app.c:8
  changed          +3   +3.0 KiB          =          =        =          =  step at app.c:7
  gone             -1       -5 B       -5 B          =        =          =  dropped at app.c:4

gpushim: 1 site new, 2 changed, 1 gone, 2 unchanged
"""


class DiffTest(SimulatedTest):
    def rebuild(self):
        self.compile(NEW)
        self.tool("run", "--output=new", "./app")

    def diff(self, *arguments):
        return self.tool("diff", *arguments).stdout

    def changes(self, old):
        changes = json.loads(self.diff("--format=json", old, "new"))["changes"]
        return {change["functions"][0]: change["change"] for change in changes}

    def test_a_json_report_outlasts_the_binary(self):
        self.compile(OLD, "-g -DEND=0")
        self.tool("check", "--format=json", "-o", "old", "./app", status=23)
        self.rebuild()
        self.assertEqual(self.diff("old", "new"), TEXT)
        self.assertTrue(self.diff("new", "new").endswith("\ngpushim: no change in 5 sites\n"))
        self.assertIn("... and 3 more sites, which --all shows", self.diff("--top=1", "old", "new"))
        change = json.loads(self.diff("--format=json", "old", "new"))["changes"][2]
        self.assertEqual(
            [(change[side]["place"], change[side]["allocations"]) for side in ("old", "new")],
            [("app.c:2", 2), ("app.c:7", 5)],
        )

    def test_captures_outlast_the_binary_however_they_were_made(self):
        self.compile(OLD, "-g -DEND=0")
        self.tool("run", "--output=run", "./app")
        self.tool("run", "--output=quiet", "--report=none", "./app")
        self.tool("check", "--output=check", "./app", status=23)
        self.tool(tool="./app", env={"LD_PRELOAD": LIBRARY, "GPUSHIM_OUTPUT": "preload"})
        self.compile(OLD, "-g -DEND=0 -Wl,--build-id=none")
        self.tool("run", "--output=no-id", "./app")
        self.rebuild()
        for old in "run", "quiet", "check", "preload", "no-id":
            self.assertEqual(
                self.changes(old),
                {"fixed": "changed", "added": "new", "step": "changed", "dropped": "gone"},
                old,
            )

    def test_the_report_uses_saved_names_for_a_binary_that_was_rebuilt(self):
        self.compile(OLD, "-g -DEND=raise(SIGKILL)")
        self.tool("run", "--output=old", "./app", status=-9)
        before = self.json("old")
        self.rebuild()
        after = self.json("old")
        self.assertEqual(self.json("--saved-names", "old"), after)
        self.assertEqual(after["sites"], before["sites"])
        self.assertRegex(after["notes"][0], "was rebuilt .* are those saved at the run$")
        self.assertIn("Note (old)   the process did not reach", self.diff("old", "new"))

    def test_a_clean_capture_has_no_leak_on_a_machine_without_its_libraries(self):
        self.write(
            "blas.c",
            "int cuMemAlloc_v2(void *, long); long long state;"
            "void cublasSgemm(void) { cuMemAlloc_v2(&state, 4096); }",
        )
        self.shell("gcc -shared -fPIC -s blas.c -o libcublas.so.13")
        self.compile(
            "void cublasSgemm(void); int main(void) { start(); cublasSgemm(); }",
            f"-g -Wl,--no-as-needed {self.directory}/libcublas.so.13",
        )
        self.tool("check", "--output=named", "./app")
        alone = {"LD_PRELOAD": LIBRARY, "GPUSHIM_OUTPUT": "bare", "GPUSHIM_REPORT": "none"}
        self.tool(tool="./app", env=alone)
        before = self.json("named")
        (self.directory / "libcublas.so.13").unlink()
        for _ in "the library alone", "the program too":
            after = self.json("named")
            self.assertEqual((after["sites"], after["complete"]), (before["sites"], True))
            self.assertIn("gpushim: no leaks", self.text("named"))
            self.assertNotIn("gpushim: leaked", self.text("bare"))
            bare = self.json("bare")
            self.assertEqual(bare["totals"]["unproven_bytes"], 4096)
            self.assertIn("what libcublas.so.13 keeps for itself", bare["incomplete_reasons"][0])
            (self.directory / "app").unlink(missing_ok=True)

    def test_damaged_names_cost_only_the_names(self):
        self.compile(OLD, "-g -DEND=0")
        self.tool("run", "--output=old", "./app")
        self.rebuild()
        (path,) = (self.directory / "old").iterdir()
        sound = path.read_bytes()
        for damaged in (
            sound[:-1],
            sound[:-16] + b"\xff" * 8 + sound[-8:],
            sound.replace(b'["fixed",', b"[1234567,"),
            sound.replace(b'"frames"', b'"frame_"'),
        ):
            path.write_bytes(damaged)
            report = self.json("old")
            self.assertEqual(report["totals"]["leaked_bytes"], 4096)
            self.assertIn("so its frames have no names or lines", report["notes"][0])

    def test_a_running_site_that_reaches_anothers_count_is_still_itself(self):
        def moment(count):
            capture = Capture(state=0)
            capture.site([capture.named_frame("step", "app.py", 2, 1)], count, live=count)
            capture.site([capture.named_frame("step", "app.py", 3, 1)], 2 * count)
            return capture

        changes = json.loads(self.diff("--format=json", moment(100), moment(200)))["changes"]
        self.assertEqual(
            [(c["old"]["place"], c["new"]["place"], c["delta"]["live_blocks"]) for c in changes],
            [("app.py:2", "app.py:2", 100), ("app.py:3", "app.py:3", 0)],
        )

    def test_refusals(self):
        self.rebuild()
        self.text("new", "-o", "r.json", "--write-baseline=known")
        shutil.copy(self.directory / "app.c", self.directory / "other")
        for arguments, message in [
            ("new", "diff needs two runs: gpushim diff OLD NEW"),
            ("gone new", "gone: No such file or directory"),
            ("new other", "other: not a gpushim capture"),
            ("known new", "known: a baseline is not a run: give it to 'gpushim report --baseline'"),
            ("r.json new -o r.json", "r.json: writing the diff there would destroy it"),
            ("--format=sarif new new", "'sarif' is not a format of diff: expected text or json"),
        ]:
            self.assert_refused(message, "diff", *arguments.split())


if __name__ == "__main__":
    unittest.main()
