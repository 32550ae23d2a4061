#include "say.h"

#include "books.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const int file_signals[] = {SIGPIPE, SIGXFSZ};

static struct stat first_stderr;
static bool had_stderr;

void say_init(void)
{
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
}

bool say_has_stderr(void)
{
    struct stat now;
    if (!had_stderr || fstat(STDERR_FILENO, &now) != 0)
        return false;
    return (now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino) ||
           isatty(STDERR_FILENO);
}

void quiet_begin(struct quiet *quiet)
{
    assert(!books_held());
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof file_signals / sizeof *file_signals; i++)
        sigaddset(&blocked, file_signals[i]);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &quiet->cancel_state);
    pthread_sigmask(SIG_BLOCK, &blocked, &quiet->mask);
    sigpending(&quiet->pending);
}

void quiet_end(const struct quiet *quiet)
{
    int error = errno;
    for (size_t i = 0; i < sizeof file_signals / sizeof *file_signals; i++) {
        if (sigismember(&quiet->pending, file_signals[i]))
            continue;
        sigset_t ours;
        sigemptyset(&ours);
        sigaddset(&ours, file_signals[i]);
        sigtimedwait(&ours, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &quiet->mask, NULL);
    pthread_setcancelstate(quiet->cancel_state, NULL);
    errno = error;
}

bool say_bytes(int fd, const void *bytes, size_t length)
{
    struct quiet quiet;
    quiet_begin(&quiet);
    for (const char *next = bytes; length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, length));
        if (written <= 0)
            break;
        next += written;
        length -= (size_t)written;
    }
    quiet_end(&quiet);
    return !length;
}

void say_make_printable(char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
    }
}

void say_line(int fd, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    say_make_printable(line);
    size_t length = strlen(line);
    line[length++] = '\n';
    if (fd >= 0)
        say_bytes(fd, line, length);
}
