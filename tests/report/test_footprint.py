"""The process's whole device memory, and the calls at which the driver took part of it."""

import unittest

from captures import GIB, MIB, Capture, ToolTest


def at(capture, function):
    return [capture.named_frame(function, "app.py", 7, 1)]


def ordinary(**header):
    capture = Capture(**header)
    capture.site(at(capture, "start"), 1, 520 * MIB, kind="driver", cause="context")
    capture.site(at(capture, "work"), 1, 4 * MIB)
    return capture


def greedy():
    capture = ordinary()
    capture.site(at(capture, "recurse"), 1, 3960 * MIB, kind="driver", cause="launch")
    capture.site(at(capture, "serve"), 900, MIB, peak=100, kind="stream")
    capture.site(at(capture, "share"), 1, GIB, kind="ipc")
    capture.footprint((4600 * MIB, 4 * MIB), (4490 * MIB, 0))
    return capture


class FootprintTest(ToolTest):
    def words(self, *arguments):
        return " ".join(self.text(*arguments).split())

    def test_an_ordinary_program_gets_one_line(self):
        capture = ordinary()
        capture.footprint((526 * MIB, 4 * MIB))
        self.assertIn(
            "  On the GPU   526 MiB at most (as in nvidia-smi): 4.0 MiB allocated, "
            "522 MiB the driver's\n",
            self.text(capture),
        )
        self.assertNotIn("start", self.text(capture))
        self.assertIn("520 MiB the context start at app.py:7", self.words(capture, "--all"))

    def test_each_device_names_its_source(self):
        capture = ordinary()
        capture.footprint(device=1, source=0)
        capture.footprint((GIB, 0), source=2)
        self.assertRegex(
            self.words(capture),
            r"GPU 0: 1.0 GiB at most \(an estimate, without contexts\).*1: not known",
        )
        devices = self.json(capture)["processes"][0]["footprint"]["devices"]
        self.assertEqual(
            [(device["source"], device["peak_bytes"]) for device in devices],
            [("estimate", GIB), (None, None)],
        )

    def test_the_calls_that_took_more(self):
        self.assertIn(
            "Driver took For At 3.9 GiB a kernel's stack or code recurse at app.py:7 "
            "520 MiB the context start at app.py:7 100 MiB 100 streams serve at app.py:7 "
            "16.0 MiB not traced to a call",
            self.words(greedy()),
        )
        report = self.json(greedy())
        sites = {site["id"]: site for site in report["sites"]}
        footprint = report["processes"][0]["footprint"]
        self.assertEqual(
            [(sites[row["site"]]["cause"], row["bytes"]) for row in footprint["driver_took"]],
            [("launch", 3960 * MIB), ("context", 520 * MIB), (None, 100 * MIB)],
        )
        self.assertEqual(footprint["unexplained_bytes"], 16 * MIB)
        self.assertEqual(report["gate"]["verdict"], "no leaks in 1 allocation")

    def test_the_largest_process_is_shown(self):
        small = ordinary(pid=5)
        small.footprint((526 * MIB, 4 * MIB))
        self.assertRegex(self.words(small, greedy()), "GPU 4.5 GiB at most .*driver's, in pid 100")

    def test_out_of_memory_names_what_was_there_by_then(self):
        capture = greedy()
        capture.site(at(capture, "elsewhere"), 1, GIB, kind="driver", device=1)
        capture.out_of_memory(total=8 * GIB, free=GIB, live=GIB)
        capture.site(at(capture, "later"), 1, GIB, kind="driver", cause="limit")
        self.assertIn(
            "3.9 GiB 48.3% a kernel's stack or code, from recurse at app.py:7 "
            "520 MiB 6.3% the context, from start at app.py:7 "
            "100 MiB 1.2% up to 100 streams, from serve at app.py:7 1.5 GiB 19.0% the rest",
            self.words(capture, "--all"),
        )


if __name__ == "__main__":
    unittest.main()
