#include "run/preload.h"

#include "base/complain.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libgpushim.so"
#define SEPARATORS " :" /* of LD_PRELOAD, which has no way to quote them */

/* Complains and returns NULL if the library is not found. */
static char *find_directory(void)
{
    static const char *const places[] = {"../shim", LIBDIR_FROM_BINDIR, "../lib", "."};
    char *own = realpath("/proc/self/exe", NULL);
    if (!own) {
        complain("cannot find " LIBRARY " without /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    own[base_name(own) - own] = '\0';
    char *directory = NULL;
    for (size_t i = 0; !directory && i < LENGTH(places); i++) {
        char *place = compose("%s%s", own, places[i]), *library = compose("%s/" LIBRARY, place);
        if (!access(library, R_OK))
            directory = realpath(place, NULL);
        free(library);
        free(place);
    }
    if (!directory)
        complain("cannot find " LIBRARY ": expected it in %s" LIBDIR_FROM_BINDIR, own);
    free(own);
    return directory;
}

/* LD_PRELOAD cannot hold a space, a colon or a $. Such a directory is named through /proc, by a
 * descriptor that stays open until we exit. The library finds the files beside it that way too. */
static char *loadable_path(const char *directory)
{
    if (!strpbrk(directory, SEPARATORS "$"))
        return compose("%s/" LIBRARY, directory);
    return compose("/proc/%d/fd/%d/" LIBRARY, getpid(),
                   open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static void append_variable(const char *name, const char *item)
{
    const char *old = getenv(name);
    char *value = old && *old ? compose("%s:%s", old, item) : copy(item);
    setenv(name, value, true);
    free(value);
}

/* A second copy would count everything twice. */
static void drop_other_copies(void)
{
    const char *old = getenv("LD_PRELOAD");
    if (!old || !strstr(old, LIBRARY))
        return;
    char *list = copy(old), *rest = list;
    unsetenv("LD_PRELOAD");
    for (const char *item; (item = strsep(&rest, SEPARATORS));) {
        if (*item && strcmp(base_name(item), LIBRARY) != 0)
            append_variable("LD_PRELOAD", item);
    }
    free(list);
}

bool preload_library(void)
{
    char *directory = find_directory();
    if (!directory)
        return false;
    char *path = loadable_path(directory);
    drop_other_copies();
    /* Last, since other preloads may insist on being first. */
    append_variable("LD_PRELOAD", path);
    append_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    free(path);
    free(directory);
    return true;
}
