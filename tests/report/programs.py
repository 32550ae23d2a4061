"""Compiles small programs that call probe(), and turns their real stacks into captures."""

import shlex
import subprocess

from captures import HERE, Capture, ToolTest, clean_environment

DECLARATION = """#ifdef __cplusplus
extern "C"
#endif
int probe(unsigned long);
#line 1
"""


def marked_line(source, mark):
    """The number of the one line that ends with the comment `// mark`."""
    (number,) = [i for i, line in enumerate(source.splitlines(), 1) if line.endswith(f"// {mark}")]
    return number


def headline(site):
    return site["frames"][site["headline"]]


class ProgramTest(ToolTest):
    def shell(self, command):
        result = subprocess.run(
            shlex.split(command),
            cwd=self.directory,
            env=clean_environment(LD_LIBRARY_PATH=str(self.directory)),
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stderr}")
        return result.stdout

    def build(self, name, source, command="gcc -g", link="", output="app"):
        if not (self.directory / "libprobe.so").exists():
            probe = shlex.quote(str(HERE / "probe.c"))
            self.shell(f"gcc -D_GNU_SOURCE -shared -fPIC {probe} -o libprobe.so -ldl")
        self.write(name, DECLARATION + source)
        self.shell(f"{command} {shlex.quote(name)} -o {output} {link} -L. -lprobe")

    def stacks(self, program="./app"):
        """[(size, frames)], one for each call of probe()."""
        rows = [line.split("\t") for line in self.shell(program).splitlines()]
        return [
            (int(row[0]), list(zip(row[2::2], map(int, row[1::2]), strict=True))) for row in rows
        ]

    def record(self, program="./app", **header):
        """A capture in which each call of probe() leaked a block."""
        capture = Capture([program], **header)
        for size, frames in self.stacks(program):
            capture.site(frames, size=size, live=1)
        return capture

    def sites(self, *arguments):
        """The report's sites, by their bytes, which the programs choose to be unique."""
        sites = self.json(*arguments)["sites"]
        by_size = {site["bytes"]: site for site in sites}
        self.assertEqual(len(by_size), len(sites))
        return by_size
