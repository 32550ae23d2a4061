#include "base/destination.h"

#include "base/complain.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool refuse(const char *path)
{
    return !complain("cannot write to %s: %s", path, strerror(errno));
}

bool destination_try(const char *path)
{
    struct stat status;
    if (!strcmp(path, "-"))
        return true;
    if (!stat(path, &status)) {
        errno = EISDIR;
        return (!S_ISDIR(status.st_mode) && !access(path, W_OK)) || refuse(path);
    }
    char *directory = compose("%.*s.", (int)(base_name(path) - path), path);
    bool writable = !access(directory, W_OK) || refuse(path);
    free(directory);
    return writable;
}

bool destination_is_file(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

bool destination_is(const char *path, const char *other)
{
    struct stat a, b;
    return other && !stat(path, &a) && !stat(other, &b) && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int destination_of_report(const char *report, uint32_t pid, int flags)
{
    if (!strcmp(report, "stderr"))
        return STDERR_FILENO;
    char *path = copy(report);
    for (char *mark; (mark = strstr(path, "%p"));) {
        char *old = path;
        path = compose("%.*s%" PRIu32 "%s", (int)(mark - old), old, pid, mark + 2);
        free(old);
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        refuse(path);
    free(path);
    return fd < 0 ? STDERR_FILENO : fd;
}
