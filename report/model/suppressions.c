#include "model/suppressions.h"

#include "base/complain.h"
#include "base/pattern.h"
#include "base/printable.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_PROBLEMS = 5,
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* Text pasted from a web page brings no-break spaces, and concatenated files bring byte-order
 * marks. */
static char *trim(char *text)
{
    static const char *const blanks[] = {" ", "\t", "\xc2\xa0", byte_order_mark};
    for (size_t i = 0; i < LENGTH(blanks);) {
        if (starts_with(text, blanks[i])) {
            text += strlen(blanks[i]);
            i = 0;
        } else if (ends_with(text, blanks[i])) {
            text[strlen(text) - strlen(blanks[i])] = '\0';
            i = 0;
        } else {
            i++;
        }
    }
    return text;
}

/* Returns the rule's pattern, or NULL if the line is no rule of that type. */
static char *pattern_of(char *line, const char *type)
{
    if (strncasecmp(line, type, strlen(type)) != 0)
        return NULL;
    char *colon = trim(line + strlen(type));
    if (*colon != ':')
        return NULL;
    char *pattern = trim(colon + 1);
    return *pattern ? pattern : NULL;
}

static void parse_line(struct suppressions *rules, char *line, const char *name, size_t number)
{
    line = trim(line);
    if (!*line || *line == '#')
        return;
    for (enum bug_type type = 0; type < BUG_TYPES; type++) {
        char *pattern = pattern_of(line, bug_names[type]);
        if (pattern) {
            PUSH(rules->for_bugs, (struct bug_rule){type, printable(pattern)});
            return;
        }
    }
    char *pattern = pattern_of(line, "leak");
    if (pattern)
        PUSH(rules->patterns, printable(pattern));
    else if (rules->problems.count < MAX_PROBLEMS)
        PUSH(rules->problems, printable_take(compose("%s:%zu: expected leak:PATTERN, not '%.60s'",
                                                     name, number, line)));
}

void suppressions_parse(struct suppressions *rules, const char *text, size_t size, const char *name)
{
    *rules = (struct suppressions){0};
    if (memchr(text, 0, size)) {
        PUSH(rules->problems, printable_take(compose(
                                  "%s: not UTF-8 text; if it is UTF-16, save it as UTF-8", name)));
        return;
    }
    char *whole = must(strndup(text, size));
    size_t number = 1;
    for (char *line = whole, *next; *line; line = next, number++) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        parse_line(rules, line, name, number);
    }
    free(whole);
}

void suppressions_load(struct suppressions *rules, const char *path)
{
    *rules = (struct suppressions){0};
    if (!*path)
        return;
    char *text = allocate(MAX_FILE_BYTES + 1, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    const char *problem = !file || ferror(file)   ? strerror(errno)
                          : size > MAX_FILE_BYTES ? "the limit is 1 MiB"
                                                  : NULL;
    if (problem)
        PUSH(rules->problems,
             printable_take(compose("cannot read the suppressions in %s: %s", path, problem)));
    else
        suppressions_parse(rules, text, size, path);
    if (file)
        fclose(file);
    free(text);
}

bool suppressions_require(struct suppressions *rules, const char *path)
{
    suppressions_load(rules, path);
    for (size_t i = 0; i < rules->problems.count; i++)
        complain("%s", rules->problems.items[i]);
    return !rules->problems.count;
}

void suppressions_free(struct suppressions *rules)
{
    strings_free(&rules->patterns);
    for (size_t i = 0; i < rules->for_bugs.count; i++)
        free(rules->for_bugs.items[i].pattern);
    free(rules->for_bugs.items);
    strings_free(&rules->problems);
}

static bool names_a_place(const char *pattern)
{
    const char *line = strrchr(pattern, ':'), *offset = strrchr(pattern, '+');
    return (line && line[1] != '$' && !strcmp(line + 1 + strspn(line + 1, "0123456789"), "$")) ||
           (offset && starts_with(offset, "+0x") && ends_with(offset, "$"));
}

static bool place_matches(const char *pattern, const struct frame *frame)
{
    char *place = frame->file ? compose("%s:%d", frame->file, frame->line)
                              : compose("%s+0x%" PRIx64, frame->module->path, frame->offset);
    bool matches = pattern_matches(pattern, place);
    free(place);
    return matches;
}

bool suppressions_fit(const char *pattern, const struct stack *stack)
{
    bool by_place = names_a_place(pattern);
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct frame *frame = stack->frames.items[i];
        /* The short name too, so that a name copied from the text report works. */
        if (pattern_matches(pattern, frame->function) ||
            pattern_matches(pattern, frame->short_name) || pattern_matches(pattern, frame->file) ||
            pattern_matches(pattern, frame->module->path) ||
            (by_place && place_matches(pattern, frame)))
            return true;
    }
    return false;
}

const char *suppressions_match(const struct suppressions *rules, const struct stack *stack)
{
    for (size_t i = 0; i < rules->patterns.count; i++) {
        if (suppressions_fit(rules->patterns.items[i], stack))
            return rules->patterns.items[i];
    }
    return NULL;
}
