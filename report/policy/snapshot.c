#include "policy/snapshot.h"

#include "base/intern.h"
#include "base/printable.h"
#include "base/sift.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

void snapshot_take(struct snapshot *snapshot, const struct model *model)
{
    *snapshot = (struct snapshot){.sites = tallies_of_sites(model),
                                  .peak_live_bytes = model->totals.peak_live_bytes};
    for (size_t i = 0; i < snapshot->sites.count; i++) {
        snapshot->sites.items[i].sites.count = 0;
        snapshot->sites.items[i].stack = NULL;
    }
    for (size_t i = 0; i < model->incomplete_reasons.count; i++)
        PUSH(snapshot->caveats, copy(model->incomplete_reasons.items[i]));
    for (size_t i = 0; i < model->notes.count; i++)
        PUSH(snapshot->caveats, copy(model->notes.items[i]));
}

/* People edit baselines. So letter case and outer spaces do not count in keys and kinds, and what
 * could not match as it was meant to is refused. Other keys, such as "reason", are theirs. */

static char *trimmed(const char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isblank((unsigned char)text[length - 1]))
        length--;
    return printable_take(must(strndup(text, length)));
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, " \t");
    size_t length = strlen(word);
    return !strncasecmp(text, word, length) && !text[length + strspn(text + length, " \t")];
}

static json_t *member(json_t *object, const char *wanted)
{
    json_t *value = json_object_get(object, wanted);
    const char *key;
    if (value)
        return value;
    json_object_foreach(object, key, value)
    {
        if (is_word(key, wanted))
            return value;
    }
    return NULL;
}

/* This and the functions below return NULL, or a problem for the caller to free. */
static char *refuse(const char *key, const json_t *value, const char *expected)
{
    if (!value)
        return compose("\"%s\" is missing or misspelt", key);
    char *shown = must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    char *problem = compose("\"%s\" must be %s, not %.60s", key, expected, shown);
    free(shown);
    return printable_take(problem);
}

static char *read_strings(strings *list, json_t *object, const char *key)
{
    json_t *array = member(object, key);
    size_t count = 0;
    for (; json_is_string(json_array_get(array, count)); count++)
        PUSH(*list, trimmed(json_string_value(json_array_get(array, count))));
    return json_is_array(array) && count == json_array_size(array)
               ? NULL
               : refuse(key, array, "a list of names in quotes");
}

/* 1.0 and 1e6 are whole numbers too. One that is left out and not `required` is 0. */
static char *read_count(uint64_t *count, json_t *object, const char *key, bool required)
{
    json_t *value = member(object, key);
    double real = json_number_value(value);
    bool in_range = real >= 0 && (json_is_integer(value) || real < 0x1p63);
    *count = !in_range                ? 0
             : json_is_integer(value) ? (uint64_t)json_integer_value(value)
                                      : (uint64_t)real;
    if (value ? json_is_number(value) && (double)*count == real : !required)
        return NULL;
    return refuse(key, value,
                  json_is_string(value) ? "a number without quotes or a unit"
                                        : "a whole number, 0 or more");
}

/* An older report has no live counts. They were the unfreed blocks that no context's end
 * had reclaimed, whose bytes it does not give: take them to be of the mean size. */
static struct amount infer_live(struct amount leaked, struct amount suppressed, uint64_t reclaimed)
{
    amount_add(&leaked, suppressed);
    uint64_t blocks = count_less(leaked.blocks, reclaimed);
    uint64_t bytes = blocks ? (unsigned __int128)leaked.bytes * blocks / leaked.blocks : 0;
    return (struct amount){blocks, bytes};
}

static char *read_counts(struct tally *tally, json_t *entry, bool needs_bytes)
{
    struct amount unproven = {0}, suppressed = {0};
    uint64_t reclaimed = 0;
    const struct {
        uint64_t *count;
        const char *key;
        bool required;
    } counts[] = {
        {&tally->leaked.blocks, "leaked_blocks", true},
        {&tally->leaked.bytes, "leaked_bytes", needs_bytes},
        {&unproven.blocks, "unproven_blocks", false},
        {&unproven.bytes, "unproven_bytes", false},
        {&suppressed.blocks, "suppressed_blocks", false},
        {&suppressed.bytes, "suppressed_bytes", false},
        {&reclaimed, "reclaimed_blocks", false},
        {&tally->allocated.blocks, "allocations", false},
        {&tally->allocated.bytes, "bytes", false},
        {&tally->live.blocks, "live_blocks", false},
        {&tally->live.bytes, "live_bytes", false},
        {&tally->peak_live_bytes, "peak_live_bytes", false},
    };
    for (size_t i = 0; i < LENGTH(counts); i++) {
        char *problem = read_count(counts[i].count, entry, counts[i].key, counts[i].required);
        if (problem)
            return problem;
    }
    if (!member(entry, "live_bytes"))
        tally->live = infer_live(tally->leaked, suppressed, reclaimed);
    if (!amount_covers(tally->leaked, unproven))
        return copy("more is unproven than is leaked");
    tally->leaked = amount_less(tally->leaked, unproven);
    return NULL;
}

/* Sets `chosen` to the index in `names`. */
static char *read_choice(size_t *chosen, json_t *entry, const char *key, const char *const *names,
                         size_t count)
{
    json_t *value = member(entry, key);
    for (*chosen = 0; json_is_string(value) && *chosen < count; ++*chosen) {
        if (is_word(json_string_value(value), names[*chosen]))
            return NULL;
    }
    char *list = compose("one of %s", names[0]);
    for (size_t i = 1; i < count; i++) {
        char *longer = compose("%s, %s", list, names[i]);
        free(list);
        list = longer;
    }
    char *problem = refuse(key, value, list);
    free(list);
    return problem;
}

static char *read_leak(struct tally *tally, json_t *entry)
{
    const char *names[CAPTURE_KINDS];
    for (size_t i = 0; i < LENGTH(names); i++)
        names[i] = kinds[i].name;
    size_t kind;
    char *problem = read_choice(&kind, entry, "kind", names, LENGTH(names));
    if (problem)
        return problem;
    tally->kind = copy(names[kind]);
    return read_counts(tally, entry, !kinds[kind].is_measured);
}

static char *read_bad_free(struct tally *tally, json_t *entry)
{
    size_t misuse;
    char *problem = read_choice(&misuse, entry, "misuse", misuse_names, misuse_count);
    if (problem)
        return problem;
    tally->kind = copy(misuse_names[misuse]);
    return read_count(&tally->leaked.blocks, entry, "count", true);
}

/* A report's site or bad free has the keys of a baseline's entry, and more. */
static char *read_tally(struct tally *tally, json_t *entry, bool among_bad_frees)
{
    const char *place = json_string_value(member(entry, "place"));
    const char *position = json_string_value(member(entry, "position"));
    tally->place = printable(place ? place : "");
    tally->position = position ? strtoull(position, NULL, 16) : 0;
    bool is_bad_free = member(entry, "misuse") || (among_bad_frees && !member(entry, "kind"));
    char *problem = is_bad_free ? read_bad_free(tally, entry) : read_leak(tally, entry);
    if (!problem)
        problem = read_strings(&tally->functions, entry, "functions");
    for (size_t i = 0; i < tally->functions.count; i++) {
        char *own = tally->functions.items[i];
        tally->functions.items[i] = intern(own);
        free(own);
    }
    const char *pool = json_string_value(json_object_get(entry, "pool"));
    pool = pool ? pool : json_string_value(json_object_get(entry, "fills_pool"));
    if (!problem)
        tally_set_pool(tally, pool ? printable(pool) : NULL);
    return problem;
}

enum list {
    SITES,
    LEAKS,
    BAD_FREES,
    LISTS,
};

static const char *const list_names[LISTS] = {"sites", "leaks", "bad_frees"};

/* The entries, which are read one by one before the rest of the file. */
struct entries {
    struct {
        tallies read;
        char *problem; /* of its last entry */
    } lists[LISTS];
    bool has_stray_bad_free; /* in a list of another name */
};

static enum list list_named(const char *key)
{
    enum list list = 0;
    while (list < LISTS && !is_word(key, list_names[list]))
        list++;
    return list;
}

static void take_entry(void *context, const char *key, json_t *entry)
{
    struct entries *entries = context;
    enum list list = list_named(key);
    if (list == LISTS) {
        entries->has_stray_bad_free |= member(entry, "misuse") != NULL;
    } else if (!entries->lists[list].problem) {
        struct tally tally = {0};
        entries->lists[list].problem = read_tally(&tally, entry, list == BAD_FREES);
        PUSH(entries->lists[list].read, tally);
    }
}

static char *finish_list(tallies *into, struct entries *entries, enum list list, json_t *root)
{
    const char *key = list_names[list];
    json_t *outline = member(root, key);
    if (!json_is_array(outline))
        return refuse(key, outline, "a list, in [ ]");
    for (size_t i = 0; i < json_array_size(outline); i++) {
        if (!json_is_object(json_array_get(outline, i)))
            return compose("entry %zu of \"%s\": it must be an object, in { }", i + 1, key);
    }
    *into = entries->lists[list].read;
    entries->lists[list].read = (tallies){0};
    if (entries->lists[list].problem)
        return compose("entry %zu of \"%s\": %s", into->count, key, entries->lists[list].problem);
    tallies_fold(into);
    return NULL;
}

/* The list may be left out, unless it is there under another name. */
static bool has_bad_frees(const struct entries *entries, json_t *root)
{
    json_t *list = member(root, "bad_frees");
    return entries->has_stray_bad_free || json_array_size(list) || json_is_object(list);
}

static char *read_root(struct snapshot *snapshot, struct entries *entries, json_t *root)
{
    snapshot->only_leaks = !json_object_get(root, "sites");
    enum list list = snapshot->only_leaks ? LEAKS : SITES;
    if (!member(root, "version") && !member(root, list_names[list]))
        return copy("neither a gpushim baseline nor a JSON report");
    uint64_t version;
    char *problem = read_count(&version, root, "version", true);
    if (problem)
        return problem;
    if (version != BASELINE_VERSION)
        return compose("it has version %" PRIu64 " and this gpushim reads version %d%s", version,
                       BASELINE_VERSION, version ? ": use a newer gpushim" : "");

    free(read_strings(&snapshot->caveats, root, "incomplete_reasons"));
    free(read_strings(&snapshot->caveats, root, "notes"));
    if (json_integer_value(json_object_get(json_object_get(root, "hunt"), "digests")))
        PUSH(snapshot->caveats,
             copy("a JSON report holds no digests: to compare buffers, give the captures"));
    problem =
        read_count(&snapshot->peak_live_bytes, member(root, "totals"), "peak_live_bytes", false);
    if (!problem)
        problem = finish_list(&snapshot->sites, entries, list, root);
    if (!problem && has_bad_frees(entries, root))
        problem = finish_list(&snapshot->bad_frees, entries, BAD_FREES, root);
    return problem;
}

char *snapshot_read(struct snapshot *snapshot, FILE *file)
{
    *snapshot = (struct snapshot){0};
    struct entries entries = {0};
    char *problem = NULL;
    json_t *root =
        sift(file, &(struct sieve){.depth = 2, .take = take_entry, .context = &entries}, &problem);
    if (root)
        problem = read_root(snapshot, &entries, root);
    json_decref(root);
    for (enum list list = 0; list < LISTS; list++) {
        tallies_free(&entries.lists[list].read);
        free(entries.lists[list].problem);
    }
    return problem;
}

char *snapshot_load(struct snapshot *snapshot, const char *path)
{
    *snapshot = (struct snapshot){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return copy(strerror(errno));
    char *problem = snapshot_read(snapshot, file);
    fclose(file);
    return problem;
}

void snapshot_free(struct snapshot *snapshot)
{
    tallies_free(&snapshot->sites);
    tallies_free(&snapshot->bad_frees);
    strings_free(&snapshot->caveats);
}
