"""Labels in tables: none is cut past use, and no two read the same."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import unittest

from captures import KIB, MIB, TOOL, Capture, ToolTest, clean_environment

ELEMENTWISE = "at::native::vectorized_elementwise_kernel"
ANONYMOUS = "at::native::(anonymous namespace)"
LAMBDAS = "{lambda()#1}::operator()() const::{lambda(float)#1}"


def elementwise(width, functor):
    """A name that does not start with _Z is shown as it is, so these need no mangling."""
    return f"void {ELEMENTWISE}<{width}, {functor}, std::array<char*, 2ul> >(int, {functor})"


def frames(capture, *calls):
    """`calls` are "function file:line", innermost first."""
    parts = [call.replace(":", " ").split() for call in calls]
    return [capture.named_frame(name, file, int(line), 1) for name, file, line in parts]


def capture_of(*stacks, **more):
    capture = Capture()
    for i, calls in enumerate(stacks):
        capture.site(frames(capture, *calls), size=(len(stacks) - i) * KIB, **more)
    return capture


def rows(text, heading):
    """The lines under a heading, from its column on."""
    before, after = text.split(heading + "\n", 1)
    column = len(before.rpartition("\n")[2])
    return [line[column:] for line in after.split("\n\n")[0].splitlines()]


class LabelTest(ToolTest):
    def sites(self, *arguments):
        return rows(self.text(*arguments), "Top sites")

    def kernels(self, *names):
        capture = Capture()
        for i, name in enumerate(names):
            capture.kernel(name, 100 - i)
        return rows(self.text(capture), "Top kernels")

    def test_a_long_label_wraps_and_keeps_its_file_names(self):
        helper = "product /work/src/pinned_staging_buffers.cu:32"
        caller = "main /work/src/pinned_staging_buffers.cu"
        capture = capture_of([helper, caller + ":25"], [helper, caller + ":26"], kind="pinned")
        first = "product at .../src/pinned_staging_buffers.cu:32"
        rest = "  from pinned_staging_buffers.cu:%d [pinned]"
        self.assertEqual(self.sites(capture), [first, rest % 25, first, rest % 26])

    def test_every_caller_at_which_sites_part_is_named(self):
        stacks = [["get a:1", f"layer a:{x}", f"main a:{y}"] for x in (5, 6) for y in (8, 9)]
        expected = [f"get at a:1 from a:{x} from a:{y}" for x in (5, 6) for y in (8, 9)]
        self.assertEqual(self.sites(capture_of(*stacks)), expected)

    def test_directories_stay_where_they_alone_differ(self):
        paths = [f"/{top}/a_long_directory_name/another_long_one/util.py:3" for top in "ab"]
        text = self.text(capture_of(*(["load " + path] for path in paths)))
        self.assertEqual([text.count(f" at {path}\n") for path in paths], [1, 1])

    def test_sites_that_read_the_same_are_one_row(self):
        capture = Capture(peak_live_bytes=4 * MIB)
        for inner, at_peak in (1, 1), (2, 1), (3, 0):
            calls = f"inside /site-packages/lib.py:{inner}", "main a:9"
            capture.site(frames(capture, *calls), size=MIB, at_peak=at_peak)
        capture.site(frames(capture, "main a:10"), size=2 * MIB, at_peak=1)
        text = self.text(capture)
        self.assertIn("  3   3.0 MiB >=2.0 MiB  1.0 MiB        -  main at a:9\n", text)
        self.assertEqual(sorted(rows(text, "Held by")), ["main at a:10", "main at a:9"])

        ids = {site["id"][:6] for site in self.json(capture)["sites"] if site["bytes"] == MIB}
        expected = {f"main at a:9 (site {each})" for each in ids} | {"main at a:10"}
        self.assertEqual(set(self.sites(capture, "--all")), expected)

    def test_instances_of_a_template_say_what_they_do(self):
        clamp = f"{ANONYMOUS}::launch_clamp_scalar(at::TensorIteratorBase&)::{LAMBDAS}"
        multiply = "at::native::BinaryFunctor<float, at::native::MulFunctor<float> >"
        add = "at::native::CUDAFunctor_add<float>"
        instances = (4, add), (2, add), (4, clamp), (4, multiply)
        words = ["4, CUDAFunctor_add", "2, CUDAFunctor_add", "launch_clamp_scalar"]
        self.assertEqual(
            self.kernels(*(elementwise(*each) for each in instances)),
            [f"{ELEMENTWISE} [{each}]" for each in [*words, "BinaryFunctor, MulFunctor"]],
        )

    def test_names_that_differ_in_no_word_are_numbered(self):
        self.assertEqual(self.kernels("f(int)", "f(int*)"), ["f (#1)", "f (#2)"])

    def test_a_long_kernel_name_is_whole(self):
        name = "sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x128x32_warpgroupsize1x1x1_"
        name += "execute_segment_k_off_kernel__5x_cublas"
        self.assertEqual(self.kernels(name), [name[:85], "  " + name[85:]])

    def test_diff_rows_differ(self):
        stacks = [["get a:1", f"{x} a:5", f"{y} a:9"] for x in "fg" for y in "pq"]
        twice = [["put a:2", f"main a:{line}"] for line in (20, 21)]
        text = self.tool("diff", Capture(), capture_of(*stacks, *twice)).stdout
        expected = [f"get at a:1 from {x} from {y}" for x in "fg" for y in "pq"]
        self.assertEqual(rows(text, "Site"), [*expected, "put at a:2 (#1)", "put at a:2 (#2)"])

    def test_a_narrow_terminal(self):
        capture = capture_of(["allocate_workspace /work/src/convolution_backward.cu:120"])
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        command = [TOOL, "report", self.directory / self.write("a", capture)]
        subprocess.run(command, stdout=theirs, env=clean_environment(NO_COLOR="1"), check=True)
        text = os.read(ours, 4096).decode().replace("\r", "")
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        self.assertIn(f"-  allocate_workspace\n{'at convolution_backward.cu:120':>80}\n", text)


if __name__ == "__main__":
    unittest.main()
