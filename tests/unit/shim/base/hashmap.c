/* The map agrees with a plain array, through growth, collisions and removals. */
#include "base/hashmap.h"
#include "expect.h"

enum {
    KEYS = 3000,
};

int main(void)
{
    static bool present[KEYS];
    struct hashmap map = {0};
    size_t count = 0;
    unsigned seed = 1;
    for (int step = 0; step < 200000; step++) {
        unsigned number = (unsigned)rand_r(&seed) % KEYS;
        uint64_t key = (uint64_t)number << (number % 2 ? 9 : 21);
        void *item = &present[number];
        EXPECT(hashmap_find(&map, key) == (present[number] ? item : NULL));
        if (present[number])
            hashmap_remove(&map, key);
        else
            EXPECT(hashmap_add(&map, key, item));
        present[number] = !present[number];
        count += present[number] ? 1 : -1;
        EXPECT_EQUAL(map.count, count);
    }
    hashmap_clear(&map);
    return 0;
}
