"""Each way to install gives a tree that does the main job, far from the sources and the build.

All three come from one build of a clone, so what is tested is the latest commit.
usage: test_install.py EXAMPLE SIMULATED_DRIVER CUDA_INCLUDE
"""

import os
import shutil
import sys
import unittest
from pathlib import Path

import example
from installed import InstalledTest, run

EXAMPLE, DRIVER, CUDA_INCLUDE = map(os.path.abspath, sys.argv[1:4])


class InstallTest(InstalledTest):
    program, driver = Path(EXAMPLE), Path(DRIVER)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clone = cls.scratch / "clone"
        run("git", "clone", example.SOURCE.as_uri(), clone)

        unwanted = ("BUILD_DIR", "DESTDIR")
        env = {name: value for name, value in os.environ.items() if name not in unwanted}
        there = {"cwd": clone, "env": env | {"BUILD_DIR": "build"}}
        # Unoptimised, for speed: the optimised code has its own tests.
        options = ["-Dtests=false", "-Doptimization=0", f"-Dtoolkit_include={CUDA_INCLUDE}"]
        run("meson", "setup", "build", f"--prefix={cls.scratch}/prefix", *options, **there)
        run("meson", "install", "-C", "build", **there)
        cls.bundle = run("scripts/bundle", "--output", cls.scratch, **there).stdout.strip()
        cls.deb = run("scripts/deb", "--output", cls.scratch, **there).stdout.strip()
        shutil.rmtree(clone)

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

    def test_a_build_names_all_that_it_lacks_at_once(self):
        command = ["meson", "setup", self.scratch / "lacking", example.SOURCE]
        env = os.environ | {"PKG_CONFIG_LIBDIR": "/nowhere", "PKG_CONFIG_PATH": ""}
        said = run(*command, f"-Dtoolkit_include={CUDA_INCLUDE}", env=env, status=1).stdout
        self.assertIn("equivalents: libunwind-dev, libdw-dev, libjansson-dev. ", said)


if __name__ == "__main__":
    if not (example.SOURCE / ".git").exists() or not shutil.which("dpkg-shlibdeps"):
        print("this needs a git checkout and Debian's dpkg-dev")
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
