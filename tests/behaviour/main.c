/* usage: behaviour [TEST VARIANT]    Without arguments it lists the tests. */
#include "behaviour.h"

#include <stdarg.h>
#include <string.h>

unsigned variant;

static struct test *tests;

void register_test(struct test *test)
{
    test->next = tests;
    tests = test;
}

void expect_report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("expect ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void warm(size_t size)
{
    OK(cuMemFree(allocate(size)));
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct test *test = tests; test; test = test->next) {
        if (argc == 1) {
            printf("%s %u %d %d %s\n", test->name, test->variants, test->simulated, test->shimmed,
                   test->environment ? test->environment : "");
        } else if (argc == 3 && !strcmp(argv[1], test->name)) {
            variant = (unsigned)strtoul(argv[2], NULL, 10);
            kit_start();
            test->run();
            return 0;
        }
    }
    return argc == 1 ? 0 : 2;
}
