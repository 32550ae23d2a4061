"""pip installs a working gpushim, and nothing else.

One build, from the git URL of the latest commit, gives two wheels: the plain one, which is what
`pip install URL` makes and installs, and the one that scripts/wheel repairs for other machines.
usage: test_wheel.py CUDA_INCLUDE
"""

import os
import platform
import re
import shutil
import sys
import unittest
from pathlib import Path

import example
from installed import InstalledTest, run

CUDA_INCLUDE = os.path.abspath(sys.argv[1])
GLIBC = {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "librt"}
PYTHON_STATE = "import os, sys; print(sorted(sys.modules), sys.path, os.environ)"


def files_in(directory):
    return {path for path in directory.rglob("*") if not path.is_dir()}


def loaded_by(file):
    """The paths of the libraries that it loads, by their names without a version."""
    paths = map(Path, re.findall(r"(/.*) \(0x", run("ldd", file).stdout))
    return {re.split(r"\.so|-[0-9a-f]{8}|-0", path.name)[0]: path for path in paths}


class WheelTest(InstalledTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.work = cls.scratch / "build-wheel"
        places = ["--work", cls.scratch, "--output", cls.scratch, f"git+{example.SOURCE.as_uri()}"]
        # Unoptimised, for speed: the optimised code has its own tests.
        strict = os.environ | {"CFLAGS": "-Werror -O0"}
        built = run(example.SOURCE / "scripts/wheel", *places, env=strict)
        cls.wheel = Path(built.stdout.strip())
        (cls.plain_wheel,) = cls.work.glob("plain/*.whl")

        # These two have to run on the old glibc too.
        old = cls.scratch / "old"
        options = [f"-Dtoolkit_include={CUDA_INCLUDE}", "-Doptimization=0"]
        run("meson", "setup", f"--native-file={cls.work}/native.ini", *options, old, example.SOURCE)
        run("ninja", "-C", old, "examples/driver")
        cls.program, cls.driver = old / "examples/driver", old / "tests/sim/libcuda.so.1"

        # pip refuses --user in an environment that hides the user's packages.
        run(sys.executable, "-m", "venv", "--system-site-packages", cls.scratch / "installer")

    def install(self, *flags, **variables):
        pip = [self.scratch / "installer/bin/pip", "install", "--no-index", "--ignore-installed"]
        run(*pip, *flags, self.wheel, env=os.environ | variables)

    def install_in(self, name, *flags):
        self.install("--target", self.scratch / name, *flags)
        return self.scratch / name

    def test_virtual_environment_gains_only_the_command_and_loses_it_again(self):
        venv = self.scratch / "venv"
        run(sys.executable, "-m", "venv", venv)
        python = [venv / "bin/python", "-B"]
        files, state = files_in(venv), run(*python, "-c", PYTHON_STATE).stdout
        for wheel in (self.wheel, self.plain_wheel):
            with self.subTest(wheel.name):
                run(*python, "-m", "pip", "install", "--no-index", wheel)
                self.check_main_job(venv)
                self.check_shared_files(venv)
                self.assertEqual(run(*python, "-c", PYTHON_STATE).stdout, state)
                for added in files_in(venv / "lib") - files:
                    self.assertRegex(str(added), r"/site-packages/gpushim-[\d.]+\.dist-info/")
                run(*python, "-m", "pip", "uninstall", "--yes", "gpushim")
                self.assertEqual(files_in(venv), files)

    def test_user_install_works_through_a_link(self):
        prefix, link = self.scratch / "user", self.scratch / "link"
        self.install("--user", PYTHONUSERBASE=str(prefix))
        link.symlink_to(prefix / "bin/gpushim")
        self.check_main_job(prefix, tool=link)

    def test_old_python_and_old_glibc(self):
        self.assertRegex(self.wheel.name, r"-py3-none-manylinux_2_28_x86_64\.whl$")
        prefix = self.install_in("old-system", "--python-version=3.6", "--no-deps")
        program = Path(shutil.copy(self.program, self.scratch))
        (loader,) = self.work.glob("conda/*/sysroot/lib64/ld-2.28.so")
        for file in (prefix / "bin/gpushim", program):
            run(self.work / "tools/bin/patchelf", "--set-interpreter", loader, file)
        self.check_main_job(prefix, program=program, glibc=loader.parent)

    def test_program_inherits_nothing_from_python(self):
        # Python ignores SIGPIPE and SIGXFSZ, and sets LC_CTYPE where there is no locale.
        under = [self.install_in("inherits") / "bin/gpushim", "run", "--"]
        signals = [shutil.which("grep"), "^Sig[IB]", "/proc/self/status"]
        self.assertEqual(run(*under, *signals).stdout, run(*signals).stdout)
        names = re.findall(r"(?m)^(?!_?GPUSHIM_)(\w+)=", run(*under, "/usr/bin/env", env={}).stdout)
        self.assertEqual(sorted(names), ["ASAN_OPTIONS", "LD_PRELOAD"])

    def test_only_the_command_gets_libraries_and_each_has_its_licence(self):
        prefix = self.install_in("libraries")
        for name in ("libgpushim.so", "libgpushim-unwind.so"):
            self.assertLessEqual(set(loaded_by(prefix / "libexec/gpushim" / name)), GLIBC)
        loaded = loaded_by(prefix / "bin/gpushim")
        own = {name for name, path in loaded.items() if path.is_relative_to(prefix)}
        self.assertEqual(set(loaded) - own - GLIBC, {"libz"})

        (licences,) = prefix.glob("*.dist-info/licenses")
        projects = {"libdw": "elfutils", "libelf": "elfutils", "libbz2": "bzip2"}
        for name in own | {"libunwind", "libiberty", "uthash"}:
            project = projects.get(name, name.removeprefix("lib"))
            self.assertTrue(any(project in str(file) for file in files_in(licences)), name)

    def test_build_takes_cuda_h_from_pip_and_not_from_a_toolkit(self):
        log = (self.work / "build/meson-logs/meson-log.txt").read_text()
        self.assertRegex(log, r"(?m)^ +cuda\.h +: .*-packages/nvidia/cu13/include$")


if __name__ == "__main__":
    tools = shutil.which("micromamba") and shutil.which("dpkg")
    if not tools or platform.machine() != "x86_64" or not (example.SOURCE / ".git").exists():
        print("this needs a git checkout, micromamba, and Debian on x86-64")
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
