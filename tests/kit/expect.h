#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition)                                                            \
    do {                                                                             \
        if (!(condition)) {                                                          \
            fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                                 \
        }                                                                            \
    } while (0)

#define EXPECT_EQUAL(found, wanted) expect_equal(found, wanted, #found, __FILE__, __LINE__)

static inline void expect_equal(uint64_t found, uint64_t wanted, const char *what, const char *file,
                                int line)
{
    if (found == wanted)
        return;
    fprintf(stderr, "%s:%d: %s is %" PRIu64 ", not %" PRIu64 "\n", file, line, what, found, wanted);
    exit(1);
}
