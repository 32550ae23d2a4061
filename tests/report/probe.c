/* probe(size) prints "SIZE OFFSET PATH OFFSET PATH ...", tab-separated: its callers' real return
 * addresses, as a capture would hold them. */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

int probe(size_t size);

int probe(size_t size)
{
    void *addresses[64];
    int depth = backtrace(addresses, sizeof addresses / sizeof *addresses);
    printf("%zu", size);
    for (int i = 1; i < depth; i++) {
        Dl_info info;
        struct link_map *map;
        if (!dladdr1(addresses[i], &info, (void **)&map, RTLD_DL_LINKMAP))
            abort();
        char *path = realpath(*map->l_name ? map->l_name : "/proc/self/exe", NULL);
        printf("\t%zu\t%s", (size_t)addresses[i] - map->l_addr, path);
        free(path);
    }
    putchar('\n');
    return 0;
}
