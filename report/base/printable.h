/* Text from outside (symbols, paths, arguments) passes through here on its way into the model, so
 * that no output format has to handle control characters or invalid UTF-8. Results are the caller's
 * to free. */
#pragma once

#include <stddef.h>

/* Call once. Where the system has no UTF-8 locale, all that is not ASCII gets escaped. */
void printable_init(void);

/* Valid UTF-8 in which every byte that would not print is spelled \xNN. */
char *printable(const char *text);
char *printable_take(char *text); /* the same, and frees `text` */

/* One word of a shell command, quoted if it has to be. */
char *printable_word(const char *text);

/* Both take printable text. printable_fit shortens it to `width` columns by putting "..." after the
 * first `head`. */
size_t printable_width(const char *text);
char *printable_fit(const char *text, size_t width, size_t head);
