#include "base/destination.h"

#include "base/complain.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *destination_open(struct destination *destination)
{
    destination->stream = must(open_memstream(&destination->text, &destination->size));
    return destination->stream;
}

bool destination_send(struct destination *destination, int fd)
{
    int error = errno;
    must(fclose(destination->stream) ? NULL : destination->text);
    size_t done = 0;
    while (fd >= 0 && done < destination->size) {
        ssize_t written = write(fd, destination->text + done, destination->size - done);
        error = errno;
        /* The program may have left a shared descriptor non-blocking. */
        if (written < 0 && error == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (written < 0)
            break;
        else
            done += written;
    }
    free(destination->text);
    errno = error;
    return fd >= 0 && done == destination->size;
}

static bool refuse(const char *path)
{
    complain("cannot write to %s: %s", strcmp(path, "-") ? path : "standard output",
             strerror(errno));
    return false;
}

static bool send_and_close(struct destination *destination, int fd)
{
    bool sent = destination_send(destination, fd);
    return fd >= 0 && !close(fd) && sent;
}

static bool write_in_place(struct destination *destination, const char *path, int flags)
{
    if (!strcmp(path, "-"))
        return destination_send(destination, STDOUT_FILENO) || refuse(path);
    return send_and_close(destination, open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666)) ||
           refuse(path);
}

bool destination_extend(struct destination *destination, const char *path)
{
    return write_in_place(destination, path, O_APPEND);
}

bool destination_replace(struct destination *destination, const char *path)
{
    struct stat old;
    if (!strcmp(path, "-") || lstat(path, &old) || !S_ISREG(old.st_mode))
        return write_in_place(destination, path, O_TRUNC);
    char *draft = compose("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool written;
    if (fd < 0) {
        written = write_in_place(destination, path, O_TRUNC);
    } else {
        fchmod(fd, old.st_mode & 0777);
        written = (send_and_close(destination, fd) && !rename(draft, path)) || refuse(path);
        unlink(draft);
    }
    free(draft);
    return written;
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
