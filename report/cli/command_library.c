#include "base/complain.h"
#include "cli/command.h"
#include "run/preload.h"

#include <errno.h>

int command_library(const struct arguments *arguments)
{
    if (arguments->operand_count)
        return complain("library takes no argument: see 'gpushim library --help'");
    unsetenv("LD_PRELOAD");
    if (!preload_library())
        return STATUS_REFUSED;

    /* A path that LD_PRELOAD cannot hold was replaced by one that lasts only as long as we do. */
    const char *path = getenv("LD_PRELOAD");
    if (starts_with(path, "/proc/")) {
        char *real = must(realpath(path, NULL));
        complain("LD_PRELOAD cannot hold %s, which has a space, a colon or a $: move it, or use "
                 "'gpushim run'",
                 real);
        free(real);
        return STATUS_REFUSED;
    }
    if (puts(path) < 0 || fflush(stdout))
        return complain("cannot write to standard output: %s", strerror(errno));
    return 0;
}
