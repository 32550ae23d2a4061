"""The man page and the completions know all that the tool does.

usage: test_manual.py TOOL DIRECTORY
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL, BUILT = (Path(word).resolve() for word in sys.argv[1:3])


def run(*command, **more):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **more)
    assert (result.returncode, result.stderr) == (0, ""), f"{command}\n{result.stderr}"
    return result.stdout


COMMANDS = re.findall(r"^  (\w+) ", run(TOOL, "--help").split("Commands:")[1], re.M)
FLAGS = {
    command: set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", run(TOOL, command, "--help"), re.M))
    for command in COMMANDS
}


class ManualTest(unittest.TestCase):
    def require(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")

    def complete(self, *words):
        """What bash offers for the last word, in a directory with one file and one directory."""
        script = f"""
            source {shlex.quote(str(BUILT / "gpushim"))}
            COMP_WORDS=(gpushim {shlex.join(words)}) COMP_CWORD={len(words)}
            _gpushim
            printf '%s\\n' "${{COMPREPLY[@]}}"
        """
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "a file").touch()
            Path(directory, "a directory").mkdir()
            return set(run("bash", "-c", script, cwd=directory).splitlines()) - {""}

    def test_man_page_has_every_command_flag_and_variable(self):
        self.require("groff")
        page = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=999n", BUILT / "gpushim.1")
        self.assertLessEqual({"run", "check", "report", "doctor"}, set(COMMANDS))
        for command, flags in FLAGS.items():
            section = re.search(rf"^   gpushim {command}\n(.*?)^ {{0,3}}\S", page, re.M | re.S)[1]
            self.assertLessEqual(flags, set(re.findall(r"--[\w-]+", section)))
        for variable, flag in re.findall(
            r"^\| `(\w+)` \| `(\S+)`", run(TOOL, "options-table"), re.M
        ):
            self.assertIn(f"{variable}, {flag}\n", page)
        self.assertIn(run(TOOL, "--version").strip(), page)

    def test_bash_completes_commands_and_flags(self):
        self.assertEqual(self.complete(""), {*COMMANDS, "--help", "--version"})
        for command, flags in FLAGS.items():
            self.assertEqual(self.complete(command, "--"), flags | {"--help"})

    def test_bash_completes_values(self):
        for words, offers in [
            (["run", "--wait", "a"], {"auto", "always"}),
            (["run", "--wait", "=", "n"], {"never"}),
            (["run", "--wait", "="], {"auto", "always", "never"}),
            (["run", "--wait", "=", "never", "--po"], {"--pool"}),
            (["run", "--stack-depth", ""], set()),
            (["run", "--output", ""], {"a directory"}),
            (["run", "--report", ""], {"stderr", "none", "a directory", "a file"}),
            (["report", "-o"], {"-o"}),
            (["report", "-o", "a f"], {"a file"}),
            (["report", "--format", "js"], {"json"}),
            (["report", "--all", "a f"], {"a file"}),
        ]:
            self.assertEqual(self.complete(*words), offers, words)

    def test_bash_leaves_the_program_its_own_arguments(self):
        self.assertIn("uname", self.complete("run", "--fast", "--", "unam"))
        self.assertEqual(self.complete("run", "--", "ls", "--po"), set())
        self.assertEqual(self.complete("run", "ls", "--wait", "a"), {"a directory", "a file"})

    def test_fish_completes_flags_and_values(self):
        self.require("fish")

        def complete(line):
            script = "source $argv[1]; complete -C $argv[2]"
            output = run("fish", "--no-config", "-c", script, BUILT / "gpushim.fish", line)
            return {row.split("\t")[0] for row in output.splitlines()}

        for command, flags in FLAGS.items():
            self.assertEqual(complete(f"gpushim {command} --"), flags | {"--help"})
        self.assertEqual(complete("gpushim run --wait a"), {"auto", "always"})

    def test_zsh_accepts_its_script(self):
        self.require("zsh")
        run("zsh", "-n", BUILT / "_gpushim")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
