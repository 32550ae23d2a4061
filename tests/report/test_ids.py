"""A site's id survives unrelated edits, and no two call sites share one."""

import unittest

from programs import ProgramTest

SOURCE = """
#define TWICE(n) (probe(n), probe(n + 1))
static inline __attribute__((always_inline)) void wrapped(int n) { probe(n); }
#define TWICE_WRAPPED(n) (wrapped(n), wrapped(n + 1))
int (*volatile pointer)(unsigned long) = probe;
#define TWICE_INDIRECT(n) (pointer(n), pointer(n + 1))
void work(void) {
    probe(1); probe(2);
    TWICE(3);
    TWICE_WRAPPED(5);
    TWICE_INDIRECT(7);
    probe(9);
}
int main(void) {
    work();
    return 0;
}
"""

EDITED = "// A new comment.\nint added(int n) { return n * probe(n); }\n" + SOURCE.replace(
    "int main", 'const char *more(void) { return "more"; }\n\nint main'
)


class IdsTest(ProgramTest):
    def ids(self, *captures):
        return {size: site["id"] for size, site in self.sites(*captures).items()}

    def test_distinct_and_stable(self):
        for command in "gcc -g", "gcc -g -O2 -gno-column-info -fno-optimize-sibling-calls", "gcc":
            with self.subTest(command):
                self.build("one/app.c", SOURCE, command)
                before = self.ids(self.record())
                self.assertEqual(sorted(before), list(range(1, 10)))
                self.assertEqual(len(set(before.values())), 9)
                self.build("two/app.c", EDITED, command, output="renamed")
                self.assertEqual(self.ids(self.record("./renamed")), before)

    def test_an_edit_further_down_the_function_keeps_them(self):
        self.build("app.c", SOURCE)
        before = self.ids(self.record())
        self.build("app.c", SOURCE.replace("probe(9);", "probe(9);\nvolatile char big[999] = {1};"))
        self.assertEqual(self.ids(self.record()), before)

    def test_static_functions_of_one_name(self):
        twin = "static void make(void) { probe(%d); }\nvoid (*make%d)(void) = make;"
        main = """extern void (*make1)(void), (*make2)(void);
                  int main() { for (int i = 0; i < 2; i++) (i ? make1 : make2)(); }"""
        for command in "gcc -g", "gcc":
            for n in 1, 2:
                self.build(f"{n}/util.c", twin % (n, n), command + " -c", output=f"{n}.o")
            self.build("app.c", main, command, link="1.o 2.o")
            self.assertEqual(len(set(self.ids(self.record()).values())), 2)

    def test_two_programs_that_look_alike(self):
        self.build("a/main.c", "int main() { probe(1); }", output="first")
        self.build("b/main.c", "int main() { probe(2); }", output="second")
        ids = self.ids(self.record("./first"), self.record("./second"))
        self.assertEqual((sorted(ids), len(set(ids.values()))), ([1, 2], 2))

    def test_runs_merge(self):
        self.build("app.c", SOURCE)
        once = self.ids(self.record())
        twice = self.ids(self.record(pid=1), self.record(pid=2))
        self.assertEqual(twice, {2 * size: identifier for size, identifier in once.items()})


if __name__ == "__main__":
    unittest.main()
