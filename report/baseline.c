#include "baseline.h"

#include "emit.h"
#include "printable.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    BASELINE_VERSION = 1,
    MAX_FILE_BYTES = 256 << 20,
};

/* A report's site has the same keys as a baseline's entry, and more. */
static bool read_tally(struct tally *tally, json_t *entry)
{
    const char *kind = NULL, *position = "", *place = "";
    json_int_t blocks, bytes, allocations = 0, allocated = 0, peak = 0, open_blocks = 0,
                              open_bytes = 0;
    json_t *functions;
    if (json_unpack(entry, "{s:s, s:o, s?s, s?s, s:I, s:I, s?I, s?I, s?I, s?I, s?I}", "kind", &kind,
                    "functions", &functions, "position", &position, "place", &place,
                    "leaked_blocks", &blocks, "leaked_bytes", &bytes, "allocations", &allocations,
                    "bytes", &allocated, "peak_live_bytes", &peak, "unproven_blocks", &open_blocks,
                    "unproven_bytes", &open_bytes) ||
        !json_is_array(functions) ||
        (blocks | bytes | allocations | allocated | peak | open_blocks | open_bytes) < 0 ||
        open_blocks > blocks || open_bytes > bytes)
        return false;
    *tally = (struct tally){
        .kind = printable(kind),
        .position = strtoull(position, NULL, 16),
        .place = printable(place),
        .allocated = {allocations, allocated},
        .leaked = {blocks - open_blocks, bytes - open_bytes},
        .peak_live_bytes = peak,
    };
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const char *name = json_string_value(json_array_get(functions, i));
        if (!name) {
            tally_free(tally);
            return false;
        }
        PUSH(tally->functions, printable(name));
    }
    tally_seal(tally);
    return true;
}

static char *read_root(tallies *list, json_t *root, bool *is_report)
{
    json_t *entries = json_object_get(root, "sites");
    *is_report = entries != NULL;
    if (!entries)
        entries = json_object_get(root, "baseline");
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version > BASELINE_VERSION && entries)
        return compose("it has version %lld and this gpushim reads version %d: use a newer gpushim",
                       version, BASELINE_VERSION);
    if (version != BASELINE_VERSION || !json_is_array(entries))
        return copy("neither a gpushim baseline nor a JSON report");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct tally tally;
        if (!read_tally(&tally, json_array_get(entries, i)))
            return compose("entry %zu needs a kind, a list of functions, and whole numbers for "
                           "leaked_blocks and leaked_bytes",
                           i + 1);
        PUSH(*list, tally);
    }
    tallies_fold(list);
    return NULL;
}

static char *read_file(tallies *list, FILE *file, bool *is_report)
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
    char *problem = read_root(list, root, is_report);
    json_decref(root);
    return problem;
}

char *baseline_load(tallies *list, const char *path, bool *is_report)
{
    *list = (tallies){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return copy(strerror(errno));
    char *problem = read_file(list, file, is_report);
    fclose(file);
    return problem;
}

static json_t *entry_json(const struct tally *tally)
{
    json_t *object = json_object();
    put_text(object, "place", tally->place);
    put_text(object, "kind", tally->kind);
    put_strings(object, "functions", &tally->functions);
    put_hash(object, "position", tally->position);
    put_number(object, "leaked_blocks", tally->leaked.blocks);
    put_number(object, "leaked_bytes", tally->leaked.bytes);
    return object;
}

void baseline_write(FILE *out, const tallies *leaks)
{
    json_t *root = json_object();
    put_number(root, "version", BASELINE_VERSION);
    put(root, "baseline", MAP(*leaks, entry_json));
    emit(out, root);
}

/* The ways in which a leak may be an old one, surest first. An edit moves a call within its
 * function, so the position only helps to choose among the entries of one route. */
enum likeness {
    UNTOUCHED,
    MOVED,   /* the same amount, elsewhere in the same functions */
    RESIZED, /* another amount, in the same position */
    MOVED_AND_RESIZED,
    REROUTED,
    LIKENESSES,
};

static bool alike(enum likeness likeness, const struct tally *old, const struct tally *leak)
{
    if (likeness == REROUTED)
        return tallies_related(old, leak);
    if (old->route != leak->route)
        return false;
    bool same_amount = amounts_equal(old->leaked, leak->leaked);
    bool same_position = old->position == leak->position;
    return (same_amount || likeness > MOVED) &&
           (same_position || likeness == MOVED || likeness == MOVED_AND_RESIZED);
}

static void draw(uint64_t *known, uint64_t needed, uint64_t *left)
{
    uint64_t taken = needed - *known < *left ? needed - *known : *left;
    *known += taken;
    *left -= taken;
}

struct amount *baseline_match(const tallies *baseline, const tallies *leaks)
{
    struct amount *known = allocate(leaks->count, sizeof *known);
    struct amount *left = allocate(baseline->count, sizeof *left);
    bool *settled = allocate(leaks->count, sizeof *settled);
    for (size_t j = 0; j < baseline->count; j++)
        left[j] = baseline->items[j].leaked;

    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
        for (size_t i = 0; i < leaks->count; i++) {
            const struct tally *leak = &leaks->items[i];
            for (size_t j = 0; !settled[i] && j < baseline->count; j++) {
                if (!left[j].blocks || !alike(likeness, &baseline->items[j], leak))
                    continue;
                draw(&known[i].blocks, leak->leaked.blocks, &left[j].blocks);
                draw(&known[i].bytes, leak->leaked.bytes, &left[j].bytes);
                /* A sure pair is closed: what one leak shrank by must not excuse another. */
                if (likeness <= RESIZED)
                    left[j] = (struct amount){0};
                settled[i] = likeness <= RESIZED || amounts_equal(known[i], leak->leaked);
            }
        }
    }
    free(left);
    free(settled);
    return known;
}
