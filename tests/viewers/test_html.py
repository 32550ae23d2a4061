"""The HTML report, as a user meets it in Chromium."""

import json
import os
import re
import sys
import unittest

from captures import Capture, ToolTest
from scenes import MARKUP, SOURCE, START, crowd, hunted, stack, training, troubled, with_objects

from chromium import PROGRAM, Chromium


class HtmlTest(ToolTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Chromium()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])

    def show(self, *arguments):
        self.text("-o", "report.html", *arguments)
        self.browser.open(self.directory / "report.html")

    def each(self, selector, script="e.textContent"):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.browser.evaluate(f"{found}.map((e) => {script})")

    def one(self, selector, script="e.textContent"):
        (value,) = self.each(selector, script)
        return value

    def click(self, selector, text):
        """With the mouse, on the first element whose text starts so."""
        x, y = self.browser.evaluate(f"""{{
            const e = [...document.querySelectorAll({json.dumps(selector)})].find(
                (e) => e.textContent.startsWith({json.dumps(text)}));
            e.scrollIntoView({{block: "center"}});
            const box = e.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]}}""")
        for event in "mousePressed", "mouseReleased":
            where = {"x": x, "y": y, "button": "left", "clickCount": 1}
            self.browser.call("Input.dispatchMouseEvent", type=event, **where)

    def tab_to(self, selector):
        for _ in range(60):
            self.browser.press("Tab")
            if self.each(f":focus{selector}"):
                return
        self.fail(f"Tab never reaches {selector}")

    def boxes(self):
        """Each function's width, in percent of the flame graph."""
        name = "e.ariaLabel.split(' ')[0]"
        width = "Math.round(100 * e.offsetWidth / e.parentNode.offsetWidth)"
        return dict(self.each(".box", f"[{name}, {width}]"))

    def site_names(self):
        return self.each("#sites .opener code")

    def figures(self):
        return dict(self.each(".figures dt", "[e.textContent, e.nextSibling.textContent]"))

    def test_the_summary_and_the_timeline(self):
        self.show(training())
        self.assertEqual(self.one(".verdict.bad"), "Leaked 3.0 MiB in 3 blocks")
        expected = {"Peak": "100 MiB", "Allocations": "1,055", "Allocating and freeing": "2 ms"}
        self.assertEqual(self.figures(), expected | {"Launches": "950", "Leaked": "3.0 MiB"})
        self.assertEqual(self.one(".mark.peak"), "Peak 100 MiB at 30 ms")
        line = self.one(".live .line", "(({x, y, width}) => [x, y, width])(e.getBBox())")
        x, y = self.one(".peak circle", "[e.cx.baseVal.value, e.cy.baseVal.value]")
        self.assertAlmostEqual((x - line[0]) / line[2], 3.5 / 5, places=3)
        self.assertAlmostEqual(y, line[1], places=3)
        self.assertEqual(self.each(".holders .label + span"), ["64.0 MiB", "32.0 MiB", "4.0 MiB"])

    def test_objects_and_the_drivers_memory(self):
        self.show(with_objects())
        self.assertEqual(self.one(".verdict.bad"), "Leaked 4,000 streams (2.1 GiB) and 12 events")
        figures = [self.figures()[name] for name in ("Allocations", "Leaked", "On the GPU")]
        self.assertEqual(figures, ["1", "4,012 objects", "7.0 GiB"])
        self.assertIn("cache at train.py:5 grew by 200 graphs", self.one("#findings"))
        self.assertEqual(self.each("#sites .alarm"), ["4,000 streams", "12 events"])
        self.assertNotIn("recurse", self.site_names())
        self.click("#sites .opener", "tick")
        self.assertIn("Leaked12 events", self.one("#sites .detail"))
        self.click("#sites label", "File")
        self.assertEqual(self.each("#sites td")[3:], ["1", "1.0 MiB", "4,012 objects"])
        self.assertEqual(self.each("#footprint .opener code"), ["recurse", "serve"])
        self.assertIn("7.0 GiB at most (an estimate, without contexts)", self.one("#footprint"))
        self.click("#flame label", "Bytes")
        self.assertEqual(self.boxes(), {"All": 100, "work": 100})
        self.click("#flame label", "Objects")
        self.assertEqual(self.boxes()["serve"], 100)

    def test_only_a_whole_record_looks_clean(self):
        self.show(training(leaks=False))
        self.assertEqual(self.one(".verdict.good"), "No leaks in 1,055 allocations")
        self.assertEqual(self.figures()["Leaked"], "None")
        for capture in training(leaks=False, gaps=2), training(leaks=False, state=0), Capture():
            self.show(capture)
            self.assertEqual(len(self.each(".verdict.unsure")), 1)
            self.assertEqual(self.figures()["Leaked"], "Unknown")
            self.assertEqual(self.each("#incomplete li"), self.json(capture)["incomplete_reasons"])
        self.show(training(state=0))
        self.assertEqual(self.figures()["Not freed"], "3.0 MiB")
        self.assertNotIn("Leaked", self.one("main"))

    def test_the_flame_graph_measures_zooms_and_searches(self):
        self.show(training())
        self.assertEqual([self.boxes()[name] for name in ("load", "forward", "log")], [64, 32, 4])
        for measure, name, width in ("Bytes", "step", 92), ("Count", "norm", 95):
            self.click("#flame label", measure)
            self.assertEqual(self.boxes()[name], width)
        self.click("#flame label", "Leaks")
        self.assertEqual(self.boxes(), {"All": 100, "main": 100, "log": 100})
        self.click("#flame label", "Library frames")
        self.assertEqual(self.boxes()["arrays_empty"], 100)

        self.click("#flame label", "Peak")
        self.click(".box", "step")
        self.assertEqual((self.boxes()["forward"], "load" in self.boxes()), (100, False))
        self.click("#flame button", "Reset zoom")
        self.browser.press("/", *"LO")
        self.assertEqual(len(self.each(".box.match")), 2)
        self.assertEqual(self.one("#flame [role=status]"), "68.0 MiB (68.0%)")

    def test_tables_sort_filter_and_group(self):
        self.show(training())
        self.assertEqual(self.site_names(), ["load", "forward", "log", "norm"])
        self.click("#sites th button", "Bytes")
        self.assertEqual(self.site_names(), ["forward", "load", "log", "norm"])
        self.click("#sites th button", "Allocations")
        self.click("#sites th button", "Allocations")
        self.assertEqual(self.site_names(), ["load", "log", "forward", "norm"])
        self.browser.press("/", *"step")
        self.assertEqual(self.site_names(), ["forward", "norm"])
        self.click("#sites label", "File")
        self.assertEqual(self.each("#sites td")[:4], ["train.py", "2", "32.0 MiB", "1,050"])

        self.assertEqual(self.each("#kernels td code"), ["relu", "gemm"])
        self.click("#kernels th button", "Kernel")
        self.assertEqual(self.each("#kernels td code"), ["gemm", "relu"])

    def test_rows_differ_and_labels_are_not_cut(self):
        capture = Capture()
        long = "a_helper_with_a_long_name_" * 6
        for size, line in enumerate([8, 9], 1):
            capture.site(stack(capture, ("main", line), ("layer", 5), (long, 1)), size=size)
        capture.kernel("_Z5scaleIfEvPT_i", 2)
        capture.kernel("_Z5scaleIdEvPT_i", 1)
        self.show(capture)
        expected = [f"{long} train.py:1 from train.py:5 from train.py:{line}" for line in (9, 8)]
        self.assertEqual(self.each("#sites .label"), expected)
        self.assertEqual(self.each("#sites .label", "e.scrollWidth - e.clientWidth"), [0, 0])
        self.assertEqual(self.each("#kernels td code"), ["scale [float]", "scale [double]"])

    def test_the_keyboard_alone_will_do(self):
        self.show(training())
        self.tab_to(".plot")
        self.browser.press("Home", "ArrowRight")
        self.assertEqual(
            self.one(".plot", "e.ariaValueText"), "10 ms: 80.0 MiB live, 90.0 MiB held"
        )
        self.tab_to("[name=Measure]")
        self.browser.press("ArrowRight")
        self.tab_to(".box")
        self.browser.press("ArrowDown", "ArrowRight", "ArrowDown", "Enter")
        self.assertEqual(self.one(".box:focus", "e.ariaLabel"), "load train.py:10, 64.0 MiB")
        self.assertEqual(self.boxes(), {"All": 100, "main": 100, "load": 100})
        self.browser.press("Escape")
        self.assertEqual(self.boxes()["load"], 7)
        self.tab_to(".opener")
        self.browser.press("Enter")
        self.assertIn("main train.py:48", self.one("#sites .detail"))

    def test_light_and_dark(self):
        def brightness():
            colour = self.one("body", "getComputedStyle(e).backgroundColor")
            return int(re.search(r"\d+", colour)[0])

        self.addCleanup(self.browser.prefer, "light")
        self.browser.prefer("dark")
        self.show(training())
        self.assertLess(brightness(), 40)
        self.click("#theme", "Light")
        self.assertGreater(brightness(), 220)

    def test_source_lines(self):
        self.write("train.py", SOURCE.replace("line_10()", "\tline_10(\x1b)"))
        for written, warnings in (START - 1, 0), (START + 1, 1):
            os.utime(self.directory / "train.py", ns=(written, written))
            self.show(training())
            self.click(".box", "load")
            lines = ["line_8()", "line_9()", r"    line_10(\x1b)", "line_11()", "line_12()"]
            self.assertEqual(self.each(".excerpt code"), lines)
            self.assertEqual(self.one(".here span"), "10")
            self.assertEqual(len(self.each(".excerpt p")), warnings)
        self.assertNotIn("line_15", (self.directory / "report.html").read_text())

    def test_a_source_that_is_no_file_is_left_out(self):
        os.mkfifo(self.directory / "pipe")
        capture = Capture()
        for file in "pipe", ".", "missing":
            capture.site(stack(capture, ("f", 1), file=file))
        self.show(capture)
        self.each(".opener", "e.click()")
        self.assertEqual((len(self.each(".stack")), self.each(".excerpt")), (3, []))

    def test_out_of_memory_a_bad_free_and_kernel_times(self):
        self.show(troubled(), training(pid=101), "--max-peak=1G")
        self.assertEqual(
            self.one("#out-of-memory .notice"),
            "A request for 4.0 GiB of device memory on GPU 0 failed after 2 ms."
            " 2 later requests failed too.",
        )
        self.assertIn(
            "Context and other processes 1.0 GiB", self.each("#out-of-memory .legend > *")
        )
        self.assertEqual(self.each("#out-of-memory td.number"), ["76.0 GiB", "19", "2 ms", "5 µs"])
        self.assertIn("Out of memory", self.each(".mark"))
        self.assertEqual(self.each("#findings .bad"), ["Bad free", "Leak", "Leak", "Max peak"])
        self.assertIn("2 GPU operations went untimed", self.one("#kernels .notice"))
        row = ["kernel", "100%", "8 ms", "4", "2 ms", "1 ms", "3 ms"]
        self.assertEqual(self.each("#kernels td")[:7], row)

        self.assertEqual(len(self.each("#processes tbody tr")), 2)
        self.each("#timeline select", "e.focus()")
        self.browser.press("ArrowDown")
        self.browser.wait_for_paint()
        self.assertEqual(self.each(".mark"), ["Peak 100 MiB at 30 ms"])

    def test_a_bug_hunt(self):
        self.write("train.py", SOURCE)
        self.show(hunted())
        self.assertIn("write after free", self.one(".verdict.bad"))
        self.assertEqual(self.each("#findings .badge"), ["Write after free", "Not checked"])
        self.click("#findings summary", "Write")
        self.browser.wait_for_paint()
        self.assertEqual(self.each("#findings h3"), ["Allocated", "Freed"])
        self.assertEqual(self.each("#findings .here code"), ["line_3()", "line_8()"])
        self.show(hunted(), "--suppressions", self.write("rules", "write-after-free:make\n"))
        self.assertEqual(self.each("#findings .badge"), ["Not checked", "Suppressed"])

    def test_markup_stays_text(self):
        for file in "<b>&lt;</b><img src=x>.py", "constructor":
            self.write(file, "\n".join(MARKUP * 3))
            self.show(troubled(MARKUP, file))
            self.each(".opener, summary", "e.click()")
            self.browser.wait_for_paint()
            shown = self.one("main")
            for text in [*MARKUP, file]:
                self.assertIn(text, shown)
            self.assertIn(MARKUP[2], self.each(".here code"))
            self.assertEqual(self.each("img, [onload], [src], [href]:not([href^='#'])"), [])
            self.assertEqual(len(self.each("script")), 2)
            self.assertIsNone(self.browser.evaluate("window.broken"))

    def test_every_one_of_many_sites_can_be_reached(self):
        self.show(crowd(1000))
        self.assertLess(len(self.each(".box, tr")), 100)
        self.click("#sites .more", "Show 200 more of 985")
        self.assertEqual(len(self.site_names()), 215)
        self.each("#flame [type=search]", "e.focus()")
        self.browser.press(*"_777_")
        self.click(".box.bundle.match", "")
        self.assertEqual(
            self.one(".box.own.match", "e.ariaLabel"), "site_777_ crowd.py:779, 1.0 KiB"
        )

    def test_what_a_large_page_leaves_out_is_said_and_still_counted(self):
        capture = Capture()
        for i in range(10_000):
            capture.site([("/gone/app", 16 + i)], count=2, live=1)
        for i in range(5000):
            last = capture.site([("/gone/small", 16 + i)], size=512, live=1)
        capture.site([("/gone/busy", 16)], count=10**6, size=0)
        capture.bad_free([("/gone/app", 8)], last)
        self.show(capture)
        said = re.match(
            r"This page leaves out ([\d,]+) smaller sites and 13,000 findings\.",
            self.one("#left-out"),
        )
        shown = self.one("#sites [role=status]").split()[0]
        self.assertEqual(sum(int(n.replace(",", "")) for n in (said[1], shown)), 15_001)
        self.click("#flame label", "Leaks")
        self.assertEqual(self.each(".box", "e.ariaLabel")[0], "All , 12.2 MiB")
        self.click("#findings summary", "Bad free")
        self.browser.wait_for_paint()
        self.assertIn("small+0x", self.one("#findings .opened"))
        self.click("#sites th button", "Allocations")
        self.assertEqual(self.site_names()[0], "busy+0x10")


if __name__ == "__main__":
    if not PROGRAM:
        print("Chromium is not installed")
        sys.exit(77)
    unittest.main()
