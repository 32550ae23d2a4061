/* Writing from inside someone else's process. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

/* Notes which file stderr is. */
void say_init(void);

/* Whether descriptor 2 is still that file, or a terminal. Otherwise the program may have closed
 * it and opened its data under the same number. */
bool say_has_stderr(void);

/* One line on stderr, after "gpushim: ", with control characters replaced. */
#define say(...) say_line(say_has_stderr() ? STDERR_FILENO : -1, "gpushim: " __VA_ARGS__)
void say_line(int fd, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes it all, or returns false. */
bool say_bytes(int fd, const void *bytes, size_t length);

void say_make_printable(char *text);

/* Between these, file calls neither raise SIGPIPE or SIGXFSZ nor let the thread be cancelled. */
struct quiet {
    sigset_t mask, pending;
    int cancel_state;
};
void quiet_begin(struct quiet *quiet);
void quiet_end(const struct quiet *quiet);
