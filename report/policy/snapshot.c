#include "policy/snapshot.h"

#include "base/printable.h"

#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>

enum {
    MAX_FILE_BYTES = 256 << 20
};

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

static bool read_strings(strings *list, json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (!text)
            return false;
        PUSH(*list, printable(text));
    }
    return json_is_array(array);
}

/* A count that is left out is 0. */
static bool read_count(uint64_t *count, json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    *count = json_integer_value(value);
    return !value || (json_is_integer(value) && json_integer_value(value) >= 0);
}

static bool read_counts(struct tally *tally, json_t *entry)
{
    if (json_object_get(entry, "misuse"))
        return read_count(&tally->leaked.blocks, entry, "count");
    struct amount unproven;
    if (!json_object_get(entry, "leaked_blocks") ||
        !read_count(&tally->leaked.blocks, entry, "leaked_blocks") ||
        !read_count(&tally->leaked.bytes, entry, "leaked_bytes") ||
        !read_count(&unproven.blocks, entry, "unproven_blocks") ||
        !read_count(&unproven.bytes, entry, "unproven_bytes") ||
        unproven.blocks > tally->leaked.blocks || unproven.bytes > tally->leaked.bytes)
        return false;
    tally->leaked = amount_less(tally->leaked, unproven);
    return read_count(&tally->allocated.blocks, entry, "allocations") &&
           read_count(&tally->allocated.bytes, entry, "bytes") &&
           read_count(&tally->peak_live_bytes, entry, "peak_live_bytes");
}

/* A report's site or bad free has the keys of a baseline's entry, and more. */
static bool read_tally(struct tally *tally, json_t *entry)
{
    const char *kind = NULL, *position = "", *place = "";
    json_t *functions;
    if (json_unpack(entry, "{s?s, s?s, s?s, s?s, s:o}", "kind", &kind, "misuse", &kind, "position",
                    &position, "place", &place, "functions", &functions) ||
        !kind)
        return false;
    tally->kind = printable(kind);
    tally->place = printable(place);
    tally->position = strtoull(position, NULL, 16);
    bool sound = read_strings(&tally->functions, functions) && read_counts(tally, entry);
    tally_seal(tally);
    return sound;
}

static char *read_list(tallies *list, json_t *root, const char *key)
{
    json_t *entries = json_object_get(root, key);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        PUSH(*list, (struct tally){0});
        if (!read_tally(&list->items[list->count - 1], json_array_get(entries, i)))
            return compose("entry %zu of \"%s\" lacks its kind, its functions or a sound count",
                           i + 1, key);
    }
    tallies_fold(list);
    return NULL;
}

static char *read_root(struct snapshot *snapshot, json_t *root)
{
    snapshot->only_leaks = !json_object_get(root, "sites");
    const char *key = snapshot->only_leaks ? "leaks" : "sites";
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version > BASELINE_VERSION)
        return compose("it has version %lld and this gpushim reads version %d: use a newer gpushim",
                       version, BASELINE_VERSION);
    if (version != BASELINE_VERSION || !json_is_array(json_object_get(root, key)) ||
        !read_count(&snapshot->peak_live_bytes, json_object_get(root, "totals"), "peak_live_bytes"))
        return copy("neither a gpushim baseline nor a JSON report");
    read_strings(&snapshot->caveats, json_object_get(root, "incomplete_reasons"));
    read_strings(&snapshot->caveats, json_object_get(root, "notes"));
    if (json_integer_value(json_object_get(json_object_get(root, "hunt"), "digests")))
        PUSH(snapshot->caveats,
             copy("a JSON report holds no digests: to compare buffers, give the captures"));
    char *problem = read_list(&snapshot->sites, root, key);
    return problem ? problem : read_list(&snapshot->bad_frees, root, "bad_frees");
}

static char *read_file(struct snapshot *snapshot, FILE *file)
{
    struct stat status;
    if (fstat(fileno(file), &status) || S_ISDIR(status.st_mode))
        return copy(strerror(EISDIR));
    if (status.st_size > MAX_FILE_BYTES)
        return compose("the limit is %d MiB", MAX_FILE_BYTES >> 20);
    int first = getc(file);
    if (first != 0xef || getc(file) != 0xbb || getc(file) != 0xbf) /* a byte-order mark */
        ungetc(first, file);
    json_error_t error;
    json_t *root = json_loadf(file, 0, &error);
    if (!root)
        return compose("not JSON at line %d: %s", error.line, error.text);
    char *problem = read_root(snapshot, root);
    json_decref(root);
    return problem;
}

char *snapshot_load(struct snapshot *snapshot, const char *path)
{
    *snapshot = (struct snapshot){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return copy(strerror(errno));
    char *problem = read_file(snapshot, file);
    fclose(file);
    return problem;
}

void snapshot_free(struct snapshot *snapshot)
{
    tallies_free(&snapshot->sites);
    tallies_free(&snapshot->bad_frees);
    strings_free(&snapshot->caveats);
}
