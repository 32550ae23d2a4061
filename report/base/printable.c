#include "base/printable.h"

#include "base/util.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

void printable_init(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
}

static bool reorders_text(wchar_t c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Steps over one character. Returns its width, or -1 if it does not print. */
static int step(const char **text)
{
    if (**text >= ' ' && **text <= '~') {
        ++*text;
        return 1;
    }
    wchar_t c;
    mbstate_t state = {0};
    size_t available = strnlen(*text, 4), size = mbrtowc(&c, *text, available, &state);
    int width = size > available || reorders_text(c) ? -1 : wcwidth(c);
    *text += width < 0 ? 1 : size;
    return width;
}

char *printable(const char *text)
{
    char *result = allocate(strlen(text) + 1, 4), *end = result;
    while (*text) {
        const char *start = text;
        if (step(&text) < 0)
            end += sprintf(end, "\\x%02x", (unsigned char)*start);
        else
            end = mempcpy(end, start, text - start);
    }
    return must(realloc(result, end - result + 1));
}

char *printable_take(char *text)
{
    char *result = printable(text);
    free(text);
    return result;
}

char *printable_word(const char *text)
{
    if (*text && !strpbrk(text, " \t\n'\"\\$`|&;<>()*?[]{}#~!"))
        return printable(text);
    char *quoted = allocate(strlen(text) + 1, 4), *end = stpcpy(quoted, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    *end = '\'';
    return printable_take(quoted);
}

size_t printable_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += abs(step(&text));
    return width;
}

char *printable_fit(const char *text, size_t width, size_t head)
{
    static const char gap[] = "...";
    size_t rest = printable_width(text);
    if (rest <= width || width < sizeof gap)
        return copy(text);

    size_t room = width - strlen(gap), kept = 0;
    const char *head_end = text;
    for (const char *next = text; *next; head_end = next) {
        size_t columns = abs(step(&next));
        if (kept + columns > head || kept + columns > room)
            break;
        kept += columns;
    }
    const char *tail = text;
    while (rest > room - kept)
        rest -= abs(step(&tail));
    return compose("%.*s%s%s", (int)(head_end - text), text, gap, tail);
}
