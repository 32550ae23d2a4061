"""Reporting where the binaries are not at the paths that they ran from."""

import unittest

from captures import build_id
from programs import ProgramTest, headline

SOURCE = "void leak(void) { probe(1); probe(2); }\nint main(void) { leak(); }"


class SearchTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.build("app.c", SOURCE, "gcc -g -Wl,--build-id")
        self.capture = self.record()
        self.expected = self.sites(self.capture)
        self.assertEqual(headline(self.expected[1])["line"], 1)

    def move(self, name, target):
        self.write(target, (self.directory / name).read_bytes())
        (self.directory / name).unlink()

    def test_a_binary_is_found_at_any_depth_and_by_its_id(self):
        self.move("app", "right/deep/er/app")
        for output in "wrong/app", "app":
            self.write(output, "")
            self.build("app.c", "\n\n" + SOURCE, "gcc -g -Wl,--build-id", output=output)
        for flags in ["--search-path=wrong:right"], ["--search-path=wrong", "--search-path=."]:
            self.assertEqual(self.sites(self.capture, *flags), self.expected)
        self.assertEqual(self.json(self.capture, "--search-path=right")["notes"], [])

        report = self.json(self.capture, "--search-path=wrong")
        self.assertIsNone(headline(report["sites"][0])["line"])
        self.assertIn("was rebuilt after the run", report["notes"][0])

    def test_debug_files(self):
        identifier = build_id(self.directory / "app").hex()
        self.shell("objcopy --only-keep-debug app debug")
        self.shell("strip app")
        self.move("debug", f"symbols/.build-id/{identifier[:2]}/{identifier[2:]}.debug")
        self.assertIsNone(headline(self.sites(self.capture)[1])["line"])
        self.assertEqual(self.sites(self.capture, "--search-path=symbols"), self.expected)
        (self.directory / "app").unlink()
        sites = self.sites(self.capture, "--search-path=symbols")
        self.assertEqual(sites[1]["frames"], self.expected[1]["frames"])

    def test_without_a_build_id_a_namesake_is_not_trusted(self):
        self.build("app.c", SOURCE, "gcc -g -Wl,--build-id=none")
        capture = self.record()
        self.move("app", "copy/app")
        self.assertIsNone(headline(self.sites(capture, "--search-path=copy")[1])["line"])

    def test_a_missing_directory_is_refused(self):
        self.assert_refused(
            "--search-path gone: No such file or directory",
            *("report", "--search-path=.:gone", self.capture),
        )


if __name__ == "__main__":
    unittest.main()
