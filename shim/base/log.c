#include "base/log.h"

#include "base/lock.h"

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

void log_init(void)
{
    had_stderr = fstat(STDERR_FILENO, &first_stderr) == 0;
}

bool log_has_stderr(void)
{
    struct stat now;
    if (!had_stderr || fstat(STDERR_FILENO, &now) != 0)
        return false;
    return (now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino) ||
           isatty(STDERR_FILENO);
}

void file_calls_begin(struct file_calls *saved)
{
    assert(!lock_held(LOCK_GLOBAL));
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof file_signals / sizeof *file_signals; i++)
        sigaddset(&blocked, file_signals[i]);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancel_state);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved->mask);
    sigpending(&saved->pending);
}

void file_calls_end(const struct file_calls *saved)
{
    int error = errno;
    for (size_t i = 0; i < sizeof file_signals / sizeof *file_signals; i++) {
        if (sigismember(&saved->pending, file_signals[i]))
            continue;
        sigset_t ours;
        sigemptyset(&ours);
        sigaddset(&ours, file_signals[i]);
        sigtimedwait(&ours, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
    pthread_setcancelstate(saved->cancel_state, NULL);
    errno = error;
}

bool log_write(int fd, const void *bytes, size_t length)
{
    struct file_calls saved;
    file_calls_begin(&saved);
    for (const char *next = bytes; length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, length));
        if (written <= 0)
            break;
        next += written;
        length -= (size_t)written;
    }
    file_calls_end(&saved);
    return !length;
}

void log_make_printable(char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
    }
}

void log_line(int fd, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_make_printable(line);
    size_t length = strlen(line);
    line[length++] = '\n';
    if (fd >= 0)
        log_write(fd, line, length);
}
