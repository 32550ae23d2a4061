#include "base/output.h"

#include "base/complain.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 1 << 20
};

/* The file that will take the place of another. It may be large, so it must not be left behind. */
static struct {
    const struct output *owner;
    char *volatile path;
} draft;

static void remove_draft(void)
{
    if (draft.path)
        unlink(draft.path);
}

static void remove_draft_and_die(int number)
{
    remove_draft();
    raise(number);
}

static bool is_abandoned;

/* The tool exits with a stream open only when memory runs out. Half a report must not follow. */
__attribute__((destructor)) static void abandon(void)
{
    is_abandoned = true;
    remove_draft();
}

static void guard_drafts(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    struct sigaction old, ours = {.sa_handler = remove_draft_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < LENGTH(signals); i++) {
        if (!sigaction(signals[i], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(signals[i], &ours, NULL);
    }
}

/* After the first error, the rest is dropped. */
static ssize_t send_all(void *cookie, const char *bytes, size_t size)
{
    struct output *output = cookie;
    for (size_t done = 0; !output->error && !is_abandoned && done < size;) {
        ssize_t written = write(output->fd, bytes + done, size - done);
        /* The program may have left a shared descriptor non-blocking. */
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (written < 0)
            output->error = errno;
        else
            done += written;
    }
    output->size += size;
    return (ssize_t)size;
}

static FILE *start(struct output *output, int fd, const char *path)
{
    *output = (struct output){.fd = fd, .error = fd < 0 ? errno : 0, .path = path};
    output->buffer = must(malloc(BUFFER_BYTES));
    output->stream = must(fopencookie(output, "w", (cookie_io_functions_t){.write = send_all}));
    setvbuf(output->stream, output->buffer, _IOFBF, BUFFER_BYTES);
    __fsetlocking(output->stream, FSETLOCKING_BYCALLER);
    /* What goes into a pipe is likely to reach the terminal too. */
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        progress_begin(&output->silence);
    return output->stream;
}

static FILE *start_in_place(struct output *output, const char *path, int flags)
{
    int fd = strcmp(path, "-") ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666)
                               : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return start(output, fd, path);
}

FILE *output_to_fd(struct output *output, int fd)
{
    return start(output, fd, NULL);
}

FILE *output_extend(struct output *output, const char *path)
{
    return start_in_place(output, path, O_APPEND);
}

FILE *output_replace(struct output *output, const char *path)
{
    struct stat old;
    bool exists = !lstat(path, &old);
    if (!strcmp(path, "-") || (exists && !S_ISREG(old.st_mode)))
        return start_in_place(output, path, O_TRUNC);
    char *name = compose("%s.%d.part", path, getpid());
    guard_drafts();
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (fd < 0) {
        free(name);
        return start_in_place(output, path, O_TRUNC);
    }
    draft.owner = output;
    draft.path = name;
    if (exists)
        fchmod(fd, old.st_mode & 0777);
    return start(output, fd, path);
}

static void finish_draft(struct output *output)
{
    char *name = draft.path;
    if (!output->error && rename(name, output->path))
        output->error = errno;
    remove_draft();
    draft.owner = NULL;
    draft.path = NULL;
    free(name);
}

bool output_close(struct output *output)
{
    const char *path = output->path;
    fclose(output->stream);
    free(output->buffer);
    progress_end(&output->silence);
    if (path && output->fd >= 0 && close(output->fd) && !output->error)
        output->error = errno;
    if (draft.owner == output)
        finish_draft(output);
    if (path && output->error)
        complain("cannot write to %s: %s", strcmp(path, "-") ? path : "standard output",
                 strerror(output->error));
    errno = output->error;
    return !output->error;
}
