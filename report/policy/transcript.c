#include "policy/transcript.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

static struct transcript take_line(struct transcript *rest)
{
    const char *newline = memchr(rest->text, '\n', rest->size);
    struct transcript line = {rest->text,
                              newline ? (size_t)(newline + 1 - rest->text) : rest->size};
    *rest = (struct transcript){rest->text + line.size, rest->size - line.size};
    return line;
}

/* Takes a line from each run. Returns how many are not `expected`, and one of those in `found`. */
static size_t take_lines(struct transcript *runs, size_t count, struct transcript expected,
                         struct transcript *found)
{
    size_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        struct transcript line = take_line(&runs[i]);
        if (line.size != expected.size || memcmp(line.text, expected.text, line.size) != 0) {
            *found = line;
            differing++;
        }
    }
    return differing;
}

struct transcript_difference transcript_compare(const struct transcript *own,
                                                const struct transcript *other, size_t count)
{
    struct transcript *rest = allocate(2 * count, sizeof *rest);
    memcpy(rest, own, count * sizeof *rest);
    memcpy(rest + count, other, count * sizeof *rest);
    struct transcript_difference result = {0};
    for (bool ended = false; !ended;) {
        struct transcript expected = take_line(rest), found;
        bool unsteady = take_lines(rest + 1, count - 1, expected, &found);
        size_t runs = take_lines(rest + count, count, expected, &found);
        if (runs && !unsteady && !result.line) {
            result.line = result.lines + 1;
            result.runs = runs;
            result.expected = expected;
            result.found = found;
        }
        ended = !expected.size && !unsteady;
        result.lines += !ended;
        result.unsteady_lines += unsteady;
    }
    free(rest);
    return result;
}
