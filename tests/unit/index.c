/* The index agrees with a plain array, through growth, collisions and removals. */
#include "index.h"
#include "expect.h"

enum {
    KEYS = 3000,
};

int main(void)
{
    static bool present[KEYS];
    struct index index = {0};
    size_t count = 0;
    unsigned seed = 1;
    for (int step = 0; step < 200000; step++) {
        unsigned number = (unsigned)rand_r(&seed) % KEYS;
        uint64_t key = (uint64_t)number << (number % 2 ? 9 : 21);
        void *item = &present[number];
        EXPECT(index_find(&index, key) == (present[number] ? item : NULL));
        if (present[number])
            index_remove(&index, key);
        else
            EXPECT(index_add(&index, key, item));
        present[number] = !present[number];
        count += present[number] ? 1 : -1;
        EXPECT_EQUAL(index.count, count);
    }
    index_clear(&index);
    return 0;
}
