"""Calls that the driver refuses: frees that fail, and calls after its teardown."""

import json
import shutil
import unittest

from programs import headline, marked_line
from simulated import LIBRARY, SimulatedTest

MIB = 1 << 20

# Shaped like the real one: an entry point calls a helper, which asks for the context first. Both
# keep the argument in the same register.
RUNTIME = """
typedef unsigned long long block;
int cuCtxGetCurrent(void **), cuMemFree_v2(block);
#ifdef __x86_64__
#define HOLD(value) register block held asm("r12") = value; asm volatile("" : "+r"(held))
#else
#define HOLD(value) register block held asm("x21") = value; asm volatile("" : "+r"(held))
#endif
#define KEEP(call) ({ int result = call; asm volatile("" : "+r"(held)); result; })
#define FUNCTION __attribute__((noipa)) int
"""
ENTRY_POINTS = """
#define ask libcudart_static_1
#define helper libcudart_static_2
static FUNCTION ask(void) { void *context; return cuCtxGetCurrent(&context); }
static FUNCTION helper(block b, int frees) {
    HOLD(b);
    return KEEP(ask()) ?: frees ? cuMemFree_v2(held) : 0;
}
FUNCTION cudaFree(block b) { HOLD(b); return KEEP(helper(held, 1)); }
FUNCTION cudaFreeHost(block b) { HOLD(b); return KEEP(helper(held, 0)); }
FUNCTION cudaMemcpy(block b) { HOLD(b); return KEEP(helper(held, 0)); }
"""
CUBLAS = """
int cuMemAlloc_v2(block *, unsigned long), cudaMemcpy(block), cudaFree(block);
FUNCTION cublasCreate_v2(block *handle) {
    for (volatile int i = 0; i < 3; i++) cuMemAlloc_v2(handle + i, 1024);
    return cuMemAlloc_v2(handle + 3, 4096) + 1;
}
FUNCTION cublasDestroy_v2(block *handle) { return (cudaMemcpy(0) ?: cudaFree(handle[3])) + 1; }
"""
DECLARATIONS = """
int cudaFree(block), cudaFreeHost(block), cudaMemcpy(block);
int cublasCreate_v2(block *), cublasDestroy_v2(block *);
static block a, b, handles[2][4];
"""


class RefusedTest(SimulatedTest):
    def program(self, main, at_exit="", before=""):
        self.source = f"""{RUNTIME}{DECLARATIONS}{before}
static void at_exit(void) {{
{at_exit}
}}
int main(void) {{ atexit(at_exit); start();
{main}
return 0; }}
"""
        self.shell(f"gcc -O2 -c {self.write('runtime.c', RUNTIME + ENTRY_POINTS)}")
        self.shell(f"gcc -O2 -c {self.write('cublas.c', RUNTIME + CUBLAS)}")
        self.compile(self.source, "-g -O2 -fno-optimize-sibling-calls runtime.o cublas.o")

    def judged(self, status, **more):
        """Returns the sites that are left with something, and the text report."""
        text = self.tool("check", "-o", "out.json", "./app", status=status, **more).stderr
        self.report = json.loads((self.directory / "out.json").read_text())
        return [site for site in self.report["sites"] if site["leaked_blocks"]], text


class LateCalls(RefusedTest):
    TWO = "a = TAKE(8 << 20);\nb = TAKE(1 << 20);"

    def leaked(self, at_exit, status=23, **more):
        self.program(self.TWO, at_exit)
        sites, _ = self.judged(status, **more)
        self.assertEqual(self.report["incomplete_reasons"], [])
        return sorted(site["leaked_bytes"] // MIB for site in sites)

    def test_a_release_is_a_free_whatever_the_stack_depth(self):
        for depth in "0", "1", "32":
            environment = {"GPUSHIM_STACK_DEPTH": depth}
            self.assertEqual(self.leaked("cudaFree(a); cudaFree(b);", 0, env=environment), [])
            self.assertEqual(self.report["totals"]["frees"], 2)

    def test_even_if_the_caller_has_the_block_in_the_same_register(self):
        self.assertEqual(self.leaked("HOLD(a); KEEP(cudaFree(held));"), [1])

    def test_but_not_of_another_block_that_the_caller_has(self):
        self.assertEqual(self.leaked("HOLD(a); KEEP(cudaFree(b));"), [8])
        self.assertEqual(self.leaked("HOLD(a); KEEP(cudaFree(0));"), [1, 8])

    def test_a_copy_and_a_release_of_another_kind_free_nothing(self):
        self.assertEqual(self.leaked("cudaMemcpy(a); cudaFreeHost(b);"), [1, 8])
        self.assertEqual(self.leaked("cudaMemcpy(a); cudaFree(a);"), [1])

    def test_a_block_that_is_freed_twice_does_not_stand_for_another(self):
        main = "for (volatile int i = 0; i < 2; i++) a = TAKE(1 << 20);"
        self.program(main, "cudaFree(a);\ncudaFree(a);")
        self.assertEqual([site["leaked_blocks"] for site in self.judged(23)[0]], [1])

    def test_a_pointer_that_only_sits_in_a_register_is_leaked(self):
        ask = "static FUNCTION ask(void) { void *context; return cuCtxGetCurrent(&context); }"
        self.program("a = TAKE(8 << 20);", "HOLD(a); KEEP(ask());", ask)
        self.assertIn("leaked 8.0 MiB in 1 block", self.judged(23)[1])

    def test_a_block_is_in_doubt_if_the_function_that_held_it_cannot_be_told(self):
        ask = "void *context; HOLD(a); KEEP(cuCtxGetCurrent(&context));"
        for at_exit, strips in ("cudaFree(a);", True), (ask, False):
            self.program("a = TAKE(8 << 20);", at_exit)
            if strips:
                self.shell("strip app")
            (site,), text = self.judged(24)
            self.assertEqual((site["in_doubt_bytes"], site["unproven_bytes"]), (8 * MIB, 8 * MIB))
            self.assertEqual([call["in_doubt"] for call in site["refused_calls"]], [True])
            self.assertIn("(in doubt: ", text)
            self.assertNotIn("no leaks", text)

    def test_a_library_that_gives_up_has_still_destroyed_its_handle(self):
        main = "for (volatile int i = 0; i < 2; i++) cublasCreate_v2(handles[i]);"
        for destroyed, status in (2, 0), (1, 23):
            loop = f"for (volatile int i = 0; i < {destroyed}; i++) cublasDestroy_v2(handles[i]);"
            self.program(main, loop)
            self.assertEqual(bool(self.judged(status)[0]), bool(status))

    def test_the_plain_summary_says_what_it_cannot_decide(self):
        self.program("a = TAKE(1000); b = TAKE(24);", "cudaMemcpy(a); cudaFree(a);")
        for name in "libgpushim.so", "libgpushim-unwind.so":
            shutil.copy(LIBRARY.replace("libgpushim.so", name), self.directory)
        environment = {"LD_PRELOAD": str(self.directory / "libgpushim.so"), "PATH": "/nowhere"}
        text = self.tool(tool="./app", env=environment).stderr
        self.assertIn("1000 bytes in 1 block in doubt", text)
        self.assertIn("24 bytes in 1 block never freed", text)


class RefusedFrees(RefusedTest):
    STREAMS = """int cuStreamCreate(void **, int), cuStreamDestroy_v2(void *);
int cuStreamBeginCapture_v2(void *, int), cuStreamEndCapture(void *, void **);"""
    IN_STREAM_CAPTURE = """block all[3]; void *stream, *graph;
for (volatile int i = 0; i < 3; i++) all[i] = TAKE(1 << 20);
cuStreamCreate(&stream, 0); cuStreamBeginCapture_v2(stream, 0);
for (volatile int i = 0; i < 2; i++) if (GIVE(all[i]) != 900) exit(97); // refused
cuStreamEndCapture(stream, &graph); cuStreamDestroy_v2(stream);
"""

    def refusals(self, site):
        return [(c["code"], c["blocks"], headline(c)["line"]) for c in site["refused_calls"]]

    def test_every_format_names_it_beside_the_leak(self):
        self.program(self.IN_STREAM_CAPTURE, before=self.STREAMS)
        line = marked_line(self.source, "refused")
        (site,), text = self.judged(23)
        self.assertEqual(self.refusals(site), [(900, 2, line)])
        words = f"2 frees refused with error 900 in main at app.c:{line}"
        self.assertIn(words, text)
        for name in "out.sarif", "out.xml", "out.html":
            self.tool("check", "-o", name, "./app", status=23)
            self.assertIn(words, (self.directory / name).read_text(), name)

    def test_one_that_is_retried_is_no_finding(self):
        retried = self.IN_STREAM_CAPTURE + "GIVE(all[0]); GIVE(all[1]);"
        self.program(retried, before=self.STREAMS)
        self.assertEqual([self.refusals(site) for site in self.judged(23)[0]], [[]])
        self.program(retried + "GIVE(all[2]);", before=self.STREAMS)
        self.assertNotIn("refused", self.judged(0)[1])

    def test_the_runtime_may_give_up_in_a_callback_before_it_names_the_block(self):
        before = """extern struct { volatile long calls; volatile int failure; } sim;
int cuLaunchHostFunc(void *, void (*)(void *), void *);
static void nothing(void *unused) {}
#define REFUSED(call) ({ sim.failure = 800; sim.calls = 1; if (call != 800) exit(97); })"""
        main = """a = TAKE(8 << 20);\nb = TAKE(1 << 20);
cuLaunchHostFunc(0, nothing, 0);
REFUSED(cudaFree(a)); // refused
REFUSED(cudaMemcpy(b));"""
        self.program(main, before=before)
        found = {site["bytes"] // MIB: self.refusals(site) for site in self.judged(23)[0]}
        self.assertEqual(found, {8: [(800, 1, marked_line(self.source, "refused"))], 1: []})


if __name__ == "__main__":
    unittest.main()
