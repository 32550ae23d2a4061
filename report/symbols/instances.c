#include "symbols/instances.h"

#include "base/pattern.h"
#include "symbols/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TWINS = 32,  /* other names that one is compared with */
    MAX_WORDS = 128, /* read from a name */
    USUAL_WORDS = 3, /* shown, unless more are needed */
};

struct instance {
    const char *name;
    char *short_name;
    strings words; /* filled on first use */
};

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '#' || (c & 0x80);
}

/* Skips a parenthesis that only names a scope: "(anonymous namespace)::", or the parameters in
 * "launch(int)::{lambda()#1}". Otherwise skips one character. */
static const char *skip_punctuation(const char *at)
{
    const char *end = at;
    for (int depth = 0; *end && (depth += (*end == '(') - (*end == ')'));)
        end++;
    bool scope = *at == '(' && (starts_with(end, ")::") || starts_with(end, ") const::"));
    return (scope ? end : at) + 1;
}

/* The identifiers and numbers in the name, without namespaces and keywords that say nothing. */
static const strings *words_of(struct instance *instance)
{
    static const char *const noise[] = {"^void$", "^const$", "^lambda$", "^operator$"};
    strings *words = &instance->words;
    for (const char *at = words->count ? "" : instance->name; *at && words->count < MAX_WORDS;) {
        const char *start = at;
        while (in_word(*at))
            at++;
        char *word = compose("%.*s", (int)(at - start), start);
        if (*word && !starts_with(at, "::") && !pattern_matches_any(noise, LENGTH(noise), word))
            PUSH(*words, word);
        else
            free(word);
        if (at == start)
            at = skip_punctuation(at);
    }
    return words;
}

/* Picks the first identifiers that some twin lacks. They tend to say what the instance does. */
static void pick_identifiers(bool *picked, const strings *own, const strings *const *twins,
                             size_t count)
{
    for (size_t i = 0, found = 0; i < own->count && found < USUAL_WORDS; i++) {
        const char *word = own->items[i];
        if (strchr("#0123456789", *word) || strings_have(&(strings){own->items, i}, word))
            continue;
        for (size_t j = 0; !picked[i] && j < count; j++)
            picked[i] = !strings_have(twins[j], word);
        found += picked[i];
    }
}

/* Picks the first word that differs, unless a word that the twin lacks has been picked. */
static void pick_difference(bool *picked, const strings *own, const strings *twin)
{
    size_t same = 0;
    for (size_t i = 0; i < own->count; i++) {
        if (picked[i] && !strings_have(twin, own->items[i]))
            return;
        same += same == i && i < twin->count && !strcmp(own->items[i], twin->items[i]);
    }
    if (same < own->count)
        picked[same] = true;
}

static char *name_among(struct instance *all, size_t count, size_t shown, size_t index)
{
    const strings *twins[MAX_TWINS];
    size_t found = 0, found_shown = 0;
    for (size_t i = 0; i < count && found < MAX_TWINS; i++) {
        if (i == index || strcmp(all[i].short_name, all[index].short_name) != 0)
            continue;
        twins[found++] = words_of(&all[i]);
        found_shown += i < shown;
    }
    char *text = copy(all[index].short_name);
    if (!found)
        return text;
    const strings *own = words_of(&all[index]);
    bool picked[MAX_WORDS] = {0}, any = false;
    pick_identifiers(picked, own, twins, found);
    for (size_t i = 0; i < found_shown; i++)
        pick_difference(picked, own, twins[i]);
    for (size_t i = 0; i < own->count; i++) {
        if (!picked[i])
            continue;
        char *old = text; /* each word after the first replaces the closing bracket */
        text = compose("%.*s%s%s]", (int)strlen(old) - any, old, any ? ", " : " [", own->items[i]);
        free(old);
        any = true;
    }
    return text;
}

strings instances_name(const char *const *names, size_t count, size_t shown)
{
    struct instance *all = allocate(count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = (struct instance){.name = names[i], .short_name = name_shorten(names[i])};
    strings labels = {0};
    for (size_t i = 0; i < shown; i++)
        PUSH(labels, name_among(all, count, shown, i));
    for (size_t i = 0; i < count; i++) {
        free(all[i].short_name);
        strings_free(&all[i].words);
    }
    free(all);
    return labels;
}
