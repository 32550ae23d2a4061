/* Messages and other writes that do not disturb the program. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

/* Notes which file stderr is. */
void log_init(void);

/* Whether descriptor 2 is still that file, or a terminal. Otherwise the program may have closed
 * it and opened its data under the same number. */
bool log_has_stderr(void);

/* One line on stderr, after "gpushim: ", with control characters replaced. */
#define log_message(...) log_line(log_has_stderr() ? STDERR_FILENO : -1, "gpushim: " __VA_ARGS__)
void log_line(int fd, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes it all, or returns false. */
bool log_write(int fd, const void *bytes, size_t length);

void log_make_printable(char *text);

/* Between these, file calls neither raise SIGPIPE or SIGXFSZ nor let the thread be cancelled. */
struct file_calls {
    sigset_t mask, pending;
    int cancel_state;
};
void file_calls_begin(struct file_calls *saved);
void file_calls_end(const struct file_calls *saved);
