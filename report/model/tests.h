/* Which tests made the leaks. Tests are no part of a site's identity: one site may have many. */
#pragma once

#include "base/amount.h"
#include "base/util.h"

struct site;

/* One test's part of one site's leak. */
struct kept {
    char *test;
    char *holder; /* what referred to one of the blocks; NULL if unknown */
    struct site *site;
    struct amount amount;
};

struct leaky_test {
    const struct kept *kept; /* most bytes first */
    size_t count;
    struct amount amount; /* an object counts as a block */
};

struct test_list {
    uint64_t seen; /* clean ones too */
    bool per_test; /* what a test held at its end is a leak, even if it was freed later */
    VECTOR(struct kept) kept;
    VECTOR(struct leaky_test) leaky; /* most bytes first */
};

void tests_free(struct test_list *tests);
