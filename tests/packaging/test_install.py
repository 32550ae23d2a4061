"""Each way to install gives a tree that does the main job, far from the sources and the build.

All three come from one build of a clone, so what is tested is the latest commit.
usage: test_install.py EXAMPLE SIMULATED_DRIVER CUDA_INCLUDE
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import example

EXAMPLE, DRIVER, CUDA_INCLUDE = map(os.path.abspath, sys.argv[1:4])
SHARED = [
    "man/man1/gpushim.1*",
    "bash-completion/completions/gpushim",
    "zsh/*/_gpushim",
    "fish/vendor_completions.d/gpushim.fish",
]


def run(*command, **more):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **more)
    assert result.returncode == 0, f"{command}: {result.returncode}\n{result.stdout}{result.stderr}"
    return result


class InstallTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.scratch = Path(directory.name).resolve()
        clone = cls.scratch / "clone"
        run("git", "clone", example.SOURCE.as_uri(), clone)

        unwanted = ("BUILD_DIR", "DESTDIR")
        env = {name: value for name, value in os.environ.items() if name not in unwanted}
        there = {"cwd": clone, "env": env | {"BUILD_DIR": "build"}}
        options = ["-Dtests=false", f"-Dtoolkit_include={CUDA_INCLUDE}"]
        run("meson", "setup", "build", f"--prefix={cls.scratch}/prefix", *options, **there)
        run("meson", "install", "-C", "build", **there)
        cls.bundle = run("scripts/bundle", "--output", cls.scratch, **there).stdout.strip()
        cls.deb = run("scripts/deb", "--output", cls.scratch, **there).stdout.strip()
        shutil.rmtree(clone)

    def check_main_job(self, prefix):
        tool = prefix / "bin/gpushim"
        (library,) = prefix.rglob("libgpushim.so")
        self.assertEqual(list(prefix.rglob("libcuda*")), [])
        self.assertTrue((prefix / "include/gpushim.h").is_file())
        # PATH is no help in finding the tool, and only the tool can name a line.
        away = {
            "cwd": "/",
            "env": {"PATH": "/nowhere", "LD_LIBRARY_PATH": str(Path(DRIVER).parent)},
        }
        self.assertRegex(run(tool, "--version", **away).stdout, r"^gpushim \d+\.\d+\.\d+\n$")

        captures = self.scratch / f"captures-{self.id()}"
        for starter in (
            ["/usr/bin/env", f"LD_PRELOAD={library}"],
            [tool, "run", "--output", captures, "--"],
        ):
            result = run(*starter, EXAMPLE, **away)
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

    def test_build_from_a_git_url_works_even_when_moved(self):
        prefix = (self.scratch / "prefix").rename(self.scratch / "moved")
        self.check_main_job(prefix)
        self.check_shared_files(prefix)

    def test_bundle_brings_libraries_for_the_tool_alone(self):
        place = self.scratch / "unpacked"
        place.mkdir()
        run("tar", "-C", place, "-xf", self.bundle)
        (prefix,) = place.iterdir()
        self.check_main_job(prefix)
        self.assertRegex(run("ldd", prefix / "bin/gpushim").stdout, rf"libdw\S* => {prefix}/")
        self.assertNotIn(f"=> {prefix}/", run("ldd", *prefix.glob("lib/*.so")).stdout)

    def test_deb_installs_and_leaves_nothing_behind(self):
        root = self.scratch / "root"
        (root / "var/lib/dpkg/updates").mkdir(parents=True)
        # That root has no packages, so this system's are held against the dependencies.
        depends = run("dpkg-deb", "--field", self.deb, "Depends").stdout.strip()
        for package in ("libc6", "libdw1", "libjansson4"):
            self.assertIn(package, depends)
        run("dpkg-checkbuilddeps", "-d", depends, "/dev/null")

        dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,not-root,bad-path"]
        run(*dpkg, "--install", self.deb)
        self.check_main_job(root / "usr")
        self.check_shared_files(root / "usr")
        self.assertEqual(run(*dpkg, "--verify").stdout, "")
        run(*dpkg, "--purge", "gpushim")
        self.assertEqual(os.listdir(root), ["var"])


if __name__ == "__main__":
    if not (example.SOURCE / ".git").exists() or not shutil.which("dpkg-shlibdeps"):
        print("this needs a git checkout and Debian's dpkg-dev")
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
