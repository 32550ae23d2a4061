#include "model/tests.h"

#include <stdlib.h>

void tests_free(struct test_list *tests)
{
    for (size_t i = 0; i < tests->kept.count; i++) {
        free(tests->kept.items[i].test);
        free(tests->kept.items[i].holder);
    }
    free(tests->kept.items);
    free(tests->leaky.items);
}
