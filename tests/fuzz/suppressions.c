/* Any file gives printable rules and problems, and a rule matches as the C library's glob would. */
#include "fuzz.h"

#include "base/pattern.h"
#include "model/suppressions.h"

#include <fnmatch.h>

enum {
    MAX_COMPARED = 8,
    MAX_GLOB = 64,
};

static bool glob_matches(const char *pattern, const char *text)
{
    char glob[2 * MAX_GLOB + 3], *end = glob;
    if (*pattern == '^')
        pattern++;
    else
        *end++ = '*';
    for (; *pattern && strcmp(pattern, "$") != 0; pattern++) {
        if (strchr("?[\\", *pattern))
            *end++ = '\\';
        *end++ = *pattern;
    }
    if (!*pattern)
        *end++ = '*';
    *end = '\0';
    return !fnmatch(glob, text, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct suppressions rules;
    suppressions_parse(&rules, (const char *)data, size, "rules");
    for (size_t i = 0; i < rules.problems.count; i++)
        REQUIRE(is_one_line(rules.problems.items[i]) &&
                starts_with(rules.problems.items[i], "rules:"));

    /* Each rule serves as a frame's name for the next. */
    const char *name = "ns::function";
    for (size_t i = 0; i < rules.patterns.count; i++) {
        const char *pattern = rules.patterns.items[i];
        REQUIRE(is_one_line(pattern) && *pattern != ' ' && !ends_with(pattern, " "));
        if (i < MAX_COMPARED && strlen(pattern) <= MAX_GLOB)
            REQUIRE(pattern_matches(pattern, name) == glob_matches(pattern, name));
        name = pattern;
    }
    suppressions_free(&rules);
    return 0;
}
