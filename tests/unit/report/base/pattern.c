/* Suppression patterns, case by case. */
#include "base/pattern.h"
#include "base/util.h"

#include <stdio.h>

static const struct {
    const char *pattern, *text;
    bool matches;
} patterns[] = {
    {"oo", "food", true},     {"^oo", "food", false},     {"^fo", "food", true},
    {"oo$", "food", false},   {"od$", "food", true},      {"^food$", "food", true},
    {"^foo$", "food", false}, {"f*d", "food", true},      {"d*f", "food", false},
    {"^f*o$", "foo", true},   {"ab$", "abab", true},      {"ab*b$", "ab", false},
    {"*", "food", true},      {"*", "", false},           {"^foods", "food", false},
    {"f?od", "food", false},  {"[]", "operator[]", true},
};

int main(void)
{
    int failures = 0;
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        if (pattern_matches(patterns[i].pattern, patterns[i].text) == patterns[i].matches)
            continue;
        printf("%s is wrong on '%s'\n", patterns[i].pattern, patterns[i].text);
        failures++;
    }
    return failures != 0;
}
