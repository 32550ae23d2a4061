/* A diff as text and as JSON. */
#include "policy/diff.h"

#include "wording/hunt_output.h"

enum {
    DIFF_VERSION = 1,
    USUAL_CHANGES = 20,
    COLUMN = 12,
    COLUMNS = DIFF_LEAKED_BLOCKS,
    SITE_WIDTH = PAGE_WIDTH - 9 - COLUMNS * COLUMN - 2,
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
} measures[DIFF_MEASURES] = {
    [DIFF_ALLOCATIONS] = {"Allocations", "allocations", false},
    [DIFF_BYTES] = {"Bytes", "bytes", true},
    [DIFF_PEAK] = {"Peak", "peak_live_bytes", true},
    [DIFF_LEAKED_BYTES] = {"Leaked", "leaked_bytes", true},
    [DIFF_LEAKED_BLOCKS] = {"Leaked blocks", "leaked_blocks", false},
};

static enum state state_of(const struct change *change)
{
    return !change->old ? NEW : change->new ? CHANGED : GONE;
}

static const char *spell(struct page *page, int64_t value, enum diff_measure measure)
{
    return measures[measure].is_size ? page_size(page, value) : page_number(page, value);
}

static const char *spell_change(struct page *page, const struct change *change,
                                enum diff_measure measure)
{
    int64_t delta = diff_measure(change->new, measure) - diff_measure(change->old, measure);
    return delta ? TEXT(page, "%c%s", delta < 0 ? '-' : '+', spell(page, llabs(delta), measure))
                 : "=";
}

static void print_totals(struct page *page, const struct diff *diff)
{
    struct tally old = diff_total(diff->runs[0]), new = diff_total(diff->runs[1]);
    fprintf(page->out, "%sgpushim: from %s to %s%s\n", page->bold, diff->names[0], diff->names[1],
            page->plain);
    fprintf(page->out, "%15s%*s%*s%*s\n", "", COLUMN, "Old", COLUMN, "New", COLUMN, "Change");
    for (enum diff_measure measure = 0; measure < DIFF_MEASURES; measure++)
        fprintf(page->out, "  %-13s%*s%*s%*s\n", measures[measure].title, COLUMN,
                spell(page, diff_measure(&old, measure), measure), COLUMN,
                spell(page, diff_measure(&new, measure), measure), COLUMN,
                spell_change(page, &(struct change){&old, &new}, measure));
}

/* The first caller in which it differs from the other changes with its headline, or NULL. */
static const char *telling_caller(const struct diff *diff, size_t rows, const struct tally *tally)
{
    size_t depth = 0;
    for (size_t i = 0; i < rows; i++) {
        const struct change *change = &diff->changes.items[i];
        const strings *other = &(change->new ? change->new : change->old)->functions;
        size_t common = 0;
        while (common < other->count && common < tally->functions.count &&
               !strcmp(other->items[common], tally->functions.items[common]))
            common++;
        if (common > depth && common < tally->functions.count)
            depth = common;
    }
    return depth ? tally->functions.items[depth] : NULL;
}

static const char *label(struct page *page, const struct diff *diff, size_t rows,
                         const struct tally *tally)
{
    const char *caller = telling_caller(diff, rows, tally), *text = "(no stack)";
    if (tally->functions.count)
        text = TEXT(page, "%s at %s", page_fit(page, tally->functions.items[0], SITE_WIDTH, 8),
                    tally->place);
    if (caller)
        text = TEXT(page, "%s from %s", text, page_fit(page, caller, SITE_WIDTH / 2, 0));
    bool usual = !strcmp(tally->kind, kinds[CAPTURE_DEVICE].name);
    return usual ? text : TEXT(page, "%s [%s]", text, tally->kind);
}

static void print_changes(struct page *page, const struct diff *diff)
{
    size_t count = diff->changes.count, rows = page_limit(page, count, USUAL_CHANGES);
    const char *heading = TEXT(page, "%9s", "");
    for (enum diff_measure measure = 0; measure < (int)COLUMNS; measure++)
        heading = TEXT(page, "%s%*s", heading, COLUMN, measures[measure].title);
    if (count)
        page_heading(page, page->bold, TEXT(page, "%s  Site", heading));
    for (size_t i = 0; i < rows; i++) {
        const struct change *change = &diff->changes.items[i];
        int order = COMPARE(diff_measure(change->new, DIFF_LEAKED_BYTES),
                            diff_measure(change->old, DIFF_LEAKED_BYTES));
        const char *colours[] = {page->green, "", page->red};
        fprintf(page->out, "  %s%-7s", colours[order + 1], state_names[state_of(change)]);
        for (enum diff_measure measure = 0; measure < (int)COLUMNS; measure++)
            fprintf(page->out, "%*s", COLUMN, spell_change(page, change, measure));
        fprintf(page->out, "%s  %s\n", order ? page->plain : "",
                label(page, diff, rows, change->new ? change->new : change->old));
    }
    if (rows < count)
        page_omit(page,
                  TEXT(page, "%s, which --all shows", page_count(page, count - rows, "more site")));
}

void diff_write_text(FILE *out, const struct diff *diff, const struct view *view)
{
    struct page page;
    page_open(&page, out, diff->hunted, view);
    print_totals(&page, diff);
    print_changes(&page, diff);
    if (diff->hunted)
        section_faults(&page);
    fputc('\n', out);
    if (diff->hunted)
        section_hunt_remarks(&page);
    for (size_t side = 0; side < LENGTH(sides); side++) {
        for (size_t i = 0; i < diff->runs[side]->caveats.count; i++)
            page_field(&page, "", TEXT(&page, "Note (%s)", sides[side]),
                       diff->runs[side]->caveats.items[i]);
    }
    size_t counts[STATES] = {0};
    for (size_t i = 0; i < diff->changes.count; i++)
        counts[state_of(&diff->changes.items[i])]++;
    if (diff->changes.count)
        fprintf(out, "gpushim: %s new, %zu changed, %zu gone, %zu unchanged\n",
                page_count(&page, counts[NEW], "site"), counts[CHANGED], counts[GONE],
                diff->unchanged);
    else
        fprintf(out, "gpushim: no change in %s\n", page_count(&page, diff->unchanged, "site"));
    if (diff->hunted) {
        const char *colour, *verdict = hunt_verdict(&page, &colour);
        fprintf(out, "%sgpushim: %s%s\n", colour, verdict, page.plain);
    }
    page_close(&page);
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

static json_t *change_json(const struct change *change)
{
    const struct tally *tally = change->new ? change->new : change->old;
    json_t *object = json_object();
    put_text(object, "change", state_names[state_of(change)]);
    put_text(object, "kind", tally->kind);
    put_strings(object, "functions", &tally->functions);
    put(object, "old", counts_json(change->old));
    put(object, "new", counts_json(change->new));
    return object;
}

void diff_write_json(FILE *out, const struct diff *diff, const struct view *view)
{
    json_t *root = json_object();
    put_number(root, "version", DIFF_VERSION);
    for (size_t side = 0; side < LENGTH(sides); side++) {
        struct tally total = diff_total(diff->runs[side]);
        json_t *object = counts_json(&total);
        put_strings(object, "notes", &diff->runs[side]->caveats);
        put(root, sides[side], object);
    }
    put(root, "changes", MAP(diff->changes, change_json));
    put_number(root, "unchanged", diff->unchanged);
    hunt_put_json(root, diff->hunted ? diff->hunted : &(struct model){0}, view);
    emit(out, root);
}
