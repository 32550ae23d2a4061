#include "run/rerun.h"

#include "base/complain.h"
#include "run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    INPUT_PATIENCE_MS = 2000,
    MOST_INPUT = 1 << 30,
};

/* CI systems and ssh leave a pipe open on which nothing ever comes. */
static bool has_input(void)
{
    if (isatty(STDIN_FILENO))
        return false;
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    if (!poll(&input, 1, INPUT_PATIENCE_MS))
        complain("nothing has come on standard input, so the runs get none");
    return input.revents & POLLIN;
}

static bool copy_input(int fd)
{
    char buffer[1 << 16];
    ssize_t size, total = 0;
    while ((size = read(STDIN_FILENO, buffer, sizeof buffer)) > 0) {
        if ((total += size) > MOST_INPUT)
            return !complain("the pipe on standard input has over 1 GiB: redirect from a file");
        if (write(fd, buffer, size) != size)
            break;
    }
    return !size || !complain("cannot keep standard input for each run: %s", strerror(errno));
}

bool rerun_open(struct rerun *rerun, char **command)
{
    *rerun = (struct rerun){command, STDIN_FILENO, lseek(STDIN_FILENO, 0, SEEK_CUR)};
    if (rerun->input_start >= 0)
        return true;
    bool copies = has_input();
    *rerun = (struct rerun){command, memfd_create("input", MFD_CLOEXEC), 0};
    return !copies || copy_input(rerun->input);
}

static int open_output(const char *directory)
{
    char *path = compose("%s/output.XXXXXX", directory);
    int fd = mkostemp(path, O_APPEND | O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

static bool map_output(struct transcript *output, int fd)
{
    size_t size = lseek(fd, 0, SEEK_END);
    const char *text = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (text != MAP_FAILED)
        *output = (struct transcript){text, size};
    return text != MAP_FAILED;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)nanoseconds_of(now) / 1e9;
}

bool rerun_once(const struct rerun *rerun, const char *directory, struct timed_run *run)
{
    *run = (struct timed_run){0};
    int streams[] = {rerun->input, open_output(directory), open_output(directory)};
    lseek(rerun->input, rerun->input_start, SEEK_SET);
    bool kept = streams[1] >= 0 && streams[2] >= 0;
    double start = seconds_now();
    bool ran = kept && child_run_with(rerun->command, streams, &run->status);
    run->seconds = seconds_now() - start;
    kept = kept && map_output(run->output, streams[1]) && map_output(run->output + 1, streams[2]);
    if (!kept)
        run->status =
            W_EXITCODE(complain("cannot keep the output in %s: %s", directory, strerror(errno)), 0);
    close(streams[1]);
    close(streams[2]);
    return ran && kept;
}

void rerun_free(struct timed_run *run)
{
    for (size_t i = 0; i < LENGTH(run->output); i++) {
        if (run->output[i].size)
            munmap((void *)run->output[i].text, run->output[i].size);
    }
}
