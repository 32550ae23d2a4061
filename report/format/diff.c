#include "format/diff.h"

#include "format/json/hunt.h"
#include "format/text/hunt.h"
#include "wording/amounts.h"
#include "wording/hunt_words.h"
#include "wording/labels.h"

enum {
    DIFF_VERSION = 1,
    USUAL_CHANGES = 20,
    TITLE_WIDTH = 13,
    COLUMN = 11, /* and a space */
    COLUMNS = DIFF_LEAKED_BLOCKS,
};

enum state {
    NEW,
    CHANGED,
    GONE,
    STATES,
};

static const char *const state_names[] = {[NEW] = "new", [CHANGED] = "changed", [GONE] = "gone"};
static const char *const sides[] = {"old", "new"};

static const struct {
    const char *title, *key;
    bool is_size;
    int width; /* of its column among the sites */
} measures[DIFF_MEASURES] = {
    [DIFF_ALLOCATIONS] = {"Allocations", "allocations", false, 11},
    [DIFF_BYTES] = {"Bytes", "bytes", true, 10},
    [DIFF_PEAK] = {"Peak", "peak_live_bytes", true, 10},
    [DIFF_LIVE_BYTES] = {"Live", "live_bytes", true, 10},
    [DIFF_LIVE_BLOCKS] = {"Live blocks", "live_blocks", false, 8},
    [DIFF_LEAKED_BYTES] = {"Leaked", "leaked_bytes", true, 10},
    [DIFF_LEAKED_BLOCKS] = {"Leaked blocks", "leaked_blocks", false, 0},
};

/* The totals beside those of the program's own memory. */
static const struct {
    const char *title, *key;
    enum kind_class class;
    enum diff_measure measure;
} other_totals[] = {
    {"Live in pools", "pooled_live_bytes", KIND_POOLED, DIFF_LIVE_BYTES},
    {"Blocks in pools", "pooled_live_blocks", KIND_POOLED, DIFF_LIVE_BLOCKS},
    {"Objects", "objects", KIND_OBJECT, DIFF_ALLOCATIONS},
    {"Live objects", "live_objects", KIND_OBJECT, DIFF_LIVE_BLOCKS},
    {"Leaked objects", "leaked_objects", KIND_OBJECT, DIFF_LEAKED_BLOCKS},
};

static enum state state_of(const struct change *change)
{
    return !change->old ? NEW : change->new ? CHANGED : GONE;
}

static const char *spell(struct typesetter *ts, int64_t value, enum diff_measure measure)
{
    return measures[measure].is_size ? typeset_size(ts, value) : typeset_number(ts, value);
}

static const char *spell_change(struct typesetter *ts, const struct change *change,
                                enum diff_measure measure)
{
    int64_t delta = diff_delta(change, measure);
    return delta ? TEXT(ts, "%c%s", delta < 0 ? '-' : '+', spell(ts, llabs(delta), measure)) : "=";
}

static void print_total(struct typesetter *ts, const struct diff *diff, enum kind_class class,
                        enum diff_measure measure, const char *title)
{
    struct tally old = diff_total(diff->runs[0], class), new = diff_total(diff->runs[1], class);
    if (class != KIND_BLOCK && !old.allocated.blocks && !new.allocated.blocks)
        return;
    fprintf(ts->out, "  %s %*s %*s %*s\n", title, TITLE_WIDTH + COLUMN - (int)strlen(title),
            spell(ts, diff_measure(&old, measure), measure), COLUMN,
            spell(ts, diff_measure(&new, measure), measure), COLUMN,
            spell_change(ts, &(struct change){&old, &new}, measure));
}

static void print_totals(struct typesetter *ts, const struct diff *diff)
{
    fprintf(ts->out, "%sgpushim: from %s to %s%s\n", ts->bold, diff->names[0], diff->names[1],
            ts->plain);
    fprintf(ts->out, "%15s %*s %*s %*s\n", "", COLUMN, "Old", COLUMN, "New", COLUMN, "Change");
    for (enum diff_measure measure = 0; measure <= DIFF_LEAKED_BLOCKS; measure++)
        print_total(ts, diff, KIND_BLOCK, measure, measures[measure].title);
    for (size_t i = 0; i < LENGTH(other_totals); i++)
        print_total(ts, diff, other_totals[i].class, other_totals[i].measure,
                    other_totals[i].title);
}

static const struct tally *tally_of(const struct change *change)
{
    return change->new ? change->new : change->old;
}

/* For each row, the hashes of its first function, of its first two, and so on. Sorted. */
typedef VECTOR(uint64_t) prefixes;

static prefixes prefixes_of(const struct diff *diff, size_t rows)
{
    prefixes all = {0};
    for (size_t i = 0; i < rows; i++) {
        const strings *functions = &tally_of(&diff->changes.items[i])->functions;
        uint64_t hash = 0;
        for (size_t j = 0; j < functions->count; j++)
            PUSH(all, hash = hash_text(hash, functions->items[j]));
    }
    SORT(all, compare_leading_key);
    return all;
}

static size_t rows_with(const prefixes *all, uint64_t hash)
{
    return count_up_to(all->items, all->count, sizeof hash, hash) -
           count_up_to(all->items, all->count, sizeof hash, hash - 1);
}

static const char *label(struct typesetter *ts, const prefixes *all, const struct tally *tally)
{
    if (tally->pool && tally_kind(tally) != CAPTURE_POOLED)
        return TEXT(ts, "%s itself", label_pool(ts, tally->pool));
    const strings *functions = &tally->functions;
    const char *text =
        functions->count ? TEXT(ts, "%s at %s", functions->items[0], tally->place) : "(no stack)";
    /* Name each caller at which another row with the same function differs from this one. */
    uint64_t hash = 0;
    for (size_t i = 0; i < functions->count; i++) {
        uint64_t shorter = hash;
        hash = hash_text(hash, functions->items[i]);
        if (i && rows_with(all, hash) < rows_with(all, shorter))
            text = TEXT(ts, "%s from %s", text, functions->items[i]);
    }
    if (tally->pool)
        return TEXT(ts, "%s [in %s]", text, label_pool(ts, tally->pool));
    bool usual = !strcmp(tally->kind, kinds[CAPTURE_DEVICE].name);
    return usual ? text : TEXT(ts, "%s [%s]", text, tally->kind);
}

/* Empty unless the number of leaked or live objects changed. */
static const char *on_objects(struct typesetter *ts, const struct change *change)
{
    bool leaked = diff_delta(change, DIFF_LEAKED_BLOCKS);
    enum diff_measure measure = leaked ? DIFF_LEAKED_BLOCKS : DIFF_LIVE_BLOCKS;
    if (!diff_delta(change, measure) || !tally_is_of_objects(tally_of(change)))
        return "";
    return TEXT(ts, ": %s %s, and %s before",
                words_count(ts, tally_kind(tally_of(change)), diff_measure(change->new, measure)),
                leaked ? "leaked" : "live", typeset_number(ts, diff_measure(change->old, measure)));
}

static void print_changes(struct typesetter *ts, const struct diff *diff)
{
    size_t count = diff->changes.count, rows = typeset_limit(ts, count, USUAL_CHANGES);
    const char *heading = TEXT(ts, "%9s", "");
    for (enum diff_measure measure = 0; measure < (int)COLUMNS; measure++)
        heading = TEXT(ts, "%s %*s", heading, measures[measure].width,
                       measure == DIFF_LIVE_BLOCKS ? "Blocks" : measures[measure].title);
    const char **labels = allocate(rows, sizeof *labels);
    prefixes all = prefixes_of(diff, rows);
    for (size_t i = 0; i < rows; i++)
        labels[i] = label(ts, &all, tally_of(&diff->changes.items[i]));
    free(all.items);
    label_repeats(ts, labels, rows);
    if (count)
        typeset_heading(ts, ts->bold, TEXT(ts, "%s  Site", heading));
    for (size_t i = 0; i < rows; i++) {
        const struct change *change = &diff->changes.items[i];
        const char *objects = on_objects(ts, change);
        enum diff_measure leaked = *objects ? DIFF_LEAKED_BLOCKS : DIFF_LEAKED_BYTES;
        int order = diff_direction(change);
        const char *colours[] = {ts->green, "", ts->red};
        const char *head = TEXT(ts, "  %s%-7s", colours[order + 1], state_names[state_of(change)]);
        for (enum diff_measure measure = 0; measure < (int)COLUMNS; measure++)
            head = TEXT(ts, "%s %*s", head, measures[measure].width,
                        spell_change(ts, change, measure == DIFF_LEAKED_BYTES ? leaked : measure));
        typeset_row(ts, TEXT(ts, "%s%s  ", head, order ? ts->plain : ""),
                    TEXT(ts, "%s%s", labels[i], objects));
    }
    free(labels);
    if (rows < count)
        typeset_omit(
            ts, TEXT(ts, "%s, which --all shows", typeset_count(ts, count - rows, "more site")));
}

void diff_write_text(FILE *out, const struct diff *diff, const struct view *view)
{
    struct typesetter ts;
    typeset_open(&ts, out, diff->hunted, view);
    print_totals(&ts, diff);
    print_changes(&ts, diff);
    if (diff->hunted)
        section_bugs(&ts);
    fputc('\n', out);
    if (diff->hunted)
        section_hunt_remarks(&ts);
    for (size_t side = 0; side < LENGTH(sides); side++) {
        for (size_t i = 0; i < diff->runs[side]->caveats.count; i++)
            typeset_field(&ts, "", TEXT(&ts, "Note (%s)", sides[side]),
                          diff->runs[side]->caveats.items[i]);
    }
    if (diff->gave_up)
        typeset_field(&ts, "", "Note",
                      "too many sites differ to try every pair, so one that moved may show as gone "
                      "and new");
    size_t counts[STATES] = {0};
    for (size_t i = 0; i < diff->changes.count; i++)
        counts[state_of(&diff->changes.items[i])]++;
    if (diff->changes.count)
        fprintf(out, "gpushim: %s new, %zu changed, %zu gone, %zu unchanged\n",
                typeset_count(&ts, counts[NEW], "site"), counts[CHANGED], counts[GONE],
                diff->unchanged);
    else
        fprintf(out, "gpushim: no change in %s\n", typeset_count(&ts, diff->unchanged, "site"));
    if (diff->hunted) {
        const char *colour, *verdict = hunt_verdict(&ts, &colour);
        fprintf(out, "%sgpushim: %s%s\n", colour, verdict, ts.plain);
    }
    typeset_close(&ts);
}

static json_t *counts_json(const struct tally *tally)
{
    if (!tally)
        return json_null();
    json_t *object = json_object();
    if (tally->place)
        put_text(object, "place", tally->place);
    for (enum diff_measure measure = 0; measure < DIFF_MEASURES; measure++)
        put_number(object, measures[measure].key, diff_measure(tally, measure));
    return object;
}

static json_t *delta_json(const struct change *change)
{
    json_t *object = json_object();
    for (enum diff_measure measure = 0; measure < DIFF_MEASURES; measure++)
        put(object, measures[measure].key, json_integer(diff_delta(change, measure)));
    return object;
}

static json_t *change_json(const struct change *change)
{
    const struct tally *tally = tally_of(change);
    json_t *object = json_object();
    put_text(object, "change", state_names[state_of(change)]);
    put_text(object, "kind", tally->kind);
    put_text(object, "pool", tally->pool);
    put_strings(object, "functions", &tally->functions);
    put(object, "old", counts_json(change->old));
    put(object, "new", counts_json(change->new));
    put(object, "delta", delta_json(change));
    return object;
}

void diff_write_json(FILE *out, const struct diff *diff, const struct view *view)
{
    json_t *root = json_object();
    put_number(root, "version", DIFF_VERSION);
    for (size_t side = 0; side < LENGTH(sides); side++) {
        struct tally total = diff_total(diff->runs[side], KIND_BLOCK);
        json_t *object = counts_json(&total);
        for (size_t i = 0; i < LENGTH(other_totals); i++) {
            total = diff_total(diff->runs[side], other_totals[i].class);
            put_number(object, other_totals[i].key, diff_measure(&total, other_totals[i].measure));
        }
        put_strings(object, "notes", &diff->runs[side]->caveats);
        put(root, sides[side], object);
    }
    put_number(root, "unchanged", diff->unchanged);
    put(root, "fully_paired", json_boolean(!diff->gave_up));
    hunt_put_json(root, diff->hunted ? diff->hunted : &(struct model){0}, view);
    struct emitter emitter = {.out = out};
    emit_open(&emitter, NULL, '{');
    emit_members(&emitter, root);
    EMIT_LIST(&emitter, "changes", i, diff->changes.count, change_json(&diff->changes.items[i]));
    emit_close(&emitter, '}');
}
