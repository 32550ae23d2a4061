#include "base/pattern.h"

#include <string.h>

bool pattern_matches(const char *pattern, const char *text)
{
    if (!text || !*text)
        return false;
    bool anchored = *pattern == '^';
    pattern += anchored;
    for (size_t room = strlen(text);; anchored = false) {
        size_t length = strcspn(pattern, "*");
        bool last = !pattern[length];
        if (last && length && pattern[length - 1] == '$') {
            length--;
            return (anchored ? room == length : room >= length) &&
                   !memcmp(text + room - length, pattern, length);
        }
        const char *found =
            memmem(text, anchored && length < room ? length : room, pattern, length);
        if (!found || last)
            return found != NULL;
        room -= found + length - text;
        text = found + length;
        pattern += length + 1;
    }
}

bool pattern_matches_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++) {
        if (pattern_matches(patterns[i], text))
            return true;
    }
    return false;
}
