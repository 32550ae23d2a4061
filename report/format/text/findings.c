#include "format/text/findings.h"

#include "base/progress.h"
#include "wording/amounts.h"
#include "wording/labels.h"
#include "wording/test_words.h"
#include "wording/typeset_stack.h"

#include <inttypes.h>

enum {
    USUAL_LEAKS = 8,
    USUAL_LINES = 16, /* for a list; once they are used up, entries get their headline only */
    USUAL_FRAMES = 4,
    USUAL_BAD_FREES = 3,
    USUAL_GROUPS = 4,
    USUAL_TESTS = 3,
};

/* One or more sites that read the same. */
struct entry {
    struct site *site;
    uint64_t look; /* a hash of what is printed */
    struct amount amount;
    uint64_t reclaimed_blocks;
    size_t first, count; /* its sites, among the members */
};
typedef VECTOR(struct entry) entries;
typedef VECTOR(struct site *) site_list;

/* Sites that differ only below the headline or in their NVTX range are one thing to fix. */
static uint64_t look_of(struct typesetter *ts, const struct site *site)
{
    uint64_t hash = hash_text(site->kind, label_memory(ts, site));
    return ts->view->all ? hash_text(hash, site->id) : stack_hash_places(hash, &site->stack);
}

static int by_look(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->look != b->look ? COMPARE(a->look, b->look) : strcmp(a->site->id, b->site->id);
}

static int largest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = amount_compare(b->amount, a->amount);
    return order ? order : strcmp(a->site->id, b->site->id);
}

static entries gather(struct typesetter *ts, bool proven, kind_set wanted, site_list *members)
{
    entries list = {0};
    for (size_t i = 0; i < ts->model->sites.count; i++) {
        struct site *site = ts->model->sites.items[i];
        struct amount amount = proven ? amount_less(site->leaked, site->unproven) : site->unproven;
        if (amount.blocks && wanted & KIND_BIT(site->kind) && !(proven && site->excused))
            PUSH(list, (struct entry){site, look_of(ts, site), amount,
                                      proven ? site->reclaimed_blocks : 0, 0, 0});
    }
    if (!list.items)
        return list;
    SORT(list, by_look);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        struct entry each = list.items[i];
        PUSH(*members, each.site);
        if (!kept || list.items[kept - 1].look != each.look)
            list.items[kept++] = (struct entry){.site = each.site, .look = each.look, .first = i};
        struct entry *entry = &list.items[kept - 1];
        entry->count++;
        amount_add(&entry->amount, each.amount);
        count_add(&entry->reclaimed_blocks, each.reclaimed_blocks);
    }
    list.count = kept;
    SORT(list, largest_first);
    return list;
}

static const char *entry_amount(struct typesetter *ts, const struct entry *entry)
{
    if (kind_is_object(entry->site->kind))
        return words_amount(ts, entry->site->kind, entry->amount);
    return TEXT(ts, "%8s in %s", typeset_size(ts, entry->amount.bytes),
                typeset_count(ts, entry->amount.blocks, "block"));
}

static void print_reclaimed(struct typesetter *ts, const struct entry *entry)
{
    if (entry->reclaimed_blocks)
        fprintf(ts->out, "%*s(%snever freed, but reclaimed when the context ended)\n", STACK_INDENT,
                "",
                entry->reclaimed_blocks < entry->amount.blocks
                    ? TEXT(ts, "%s of them ", typeset_number(ts, entry->reclaimed_blocks))
                    : "");
}

/* Not wrapped, so that a name can be pasted. */
static void print_tests(struct typesetter *ts, struct site *const *sites, size_t count)
{
    size_t most = ts->view->all ? SIZE_MAX : USUAL_TESTS;
    test_phrases tests = words_on_tests(ts, sites, count, most);
    for (size_t i = 0; i < tests.count; i++)
        fprintf(ts->out, "%*s(%s)\n", STACK_INDENT, "", tests.items[i]);
    ts->abridged |= tests.count > most;
    free(tests.items);
}

static void print_entries(struct typesetter *ts, bool proven, kind_set wanted, const char *colour,
                          const char *title)
{
    site_list members = {0};
    entries list = gather(ts, proven, wanted, &members);
    if (!list.items)
        return;
    size_t rows = typeset_limit(ts, list.count, USUAL_LEAKS), width = 0;
    struct site **sites = allocate(rows, sizeof *sites);
    for (size_t i = 0; i < rows; i++) {
        size_t own = strlen(entry_amount(ts, &list.items[i]));
        width = own > width ? own : width;
        sites[i] = list.items[i].site;
    }
    const char **labels = label_sites(ts, sites, rows, typeset_room(ts, 4 + width), ts->view->all);
    size_t lines = rows, depth = rows == 1 ? 2 * USUAL_FRAMES : USUAL_FRAMES;
    bool unlimited = ts->view->all || ts->view->top;

    typeset_heading(ts, colour, title);
    size_t mark = typeset_mark(ts);
    FOR_WITH_PROGRESS (i, rows, "writing sites") {
        const struct entry *entry = &list.items[i];
        typeset_row(
            ts, TEXT(ts, "  %s%-*s%s  ", ts->bold, (int)width, entry_amount(ts, entry), ts->plain),
            labels[i]);
        print_tests(ts, members.items + entry->first, entry->count);
        print_reclaimed(ts, entry);
        if (proven && entry->site->in_baseline.blocks)
            fprintf(ts->out, "%*s(grew from %s in the baseline)\n", STACK_INDENT, "",
                    words_amount(ts, entry->site->kind, entry->site->in_baseline));
        const char *release =
            label_refusals(ts, members.items + entry->first, entry->count, !proven);
        if (proven && !release)
            release = words_release(ts, entry->site);
        if (release)
            fprintf(ts->out, "%*s(%s)\n", STACK_INDENT, "", release);
        if (unlimited || lines + depth <= USUAL_LINES)
            lines += typeset_stack(ts, &entry->site->stack, depth);
        else
            ts->abridged = true;
        typeset_forget(ts, mark);
    }
    struct stock rest = {0};
    for (size_t i = rows; i < list.count; i++)
        stock_add(&rest, list.items[i].site->kind, list.items[i].amount);
    if (rows < list.count)
        typeset_omit(ts, TEXT(ts, "%s, with %s", typeset_count(ts, list.count - rows, "more site"),
                              words_stock(ts, &rest)));
    free(labels);
    free(sites);
    free(members.items);
    free(list.items);
}

void section_leaks(struct typesetter *ts)
{
    const struct gate *gate = ts->view->gate;
    kind_set uncounted = ts->model->uncounted_kinds;
    print_entries(ts, true, uncounted, ts->yellow, "Leaks of kinds that --leak-kinds leaves out");
    print_entries(ts, true, ~uncounted, ts->red,
                  gate && gate->demands.baseline ? "Leaks that are new or grew, largest first"
                                                 : "Leaks, largest first");
}

void section_unproven(struct typesetter *ts)
{
    print_entries(
        ts, false, ~(kind_set)0, ts->yellow,
        "Still allocated where the record ends (the program might have freed these later)");
}

static void print_bad_free(struct typesetter *ts, const struct bad_free *bad)
{
    const char *misuse = label_misuse(bad->misuse);
    const char *details =
        TEXT(ts, "(error %" PRIu32 "%s%s%s)", bad->code, bad->count > 1 ? ", " : "",
             bad->count > 1 ? typeset_count(ts, bad->count, "time") : "",
             bad->excused ? ", in the baseline" : "");
    size_t used = strlen(misuse) + strlen(details) + 5;
    typeset_row(ts, TEXT(ts, "  %s%s%s %s: ", ts->bold, misuse, ts->plain, details),
                typeset_frame(ts, stack_headline(&bad->stack), typeset_room(ts, used)));
    typeset_stack(ts, &bad->stack, USUAL_FRAMES - 1);
    if (!bad->site)
        return;
    struct site *site = (struct site *)bad->site;
    static const char lead[] = "    The block came from ";
    const char **labels = label_sites(ts, &site, 1, typeset_room(ts, strlen(lead)), false);
    typeset_row(ts, lead, *labels);
    free(labels);
    if (ts->view->all)
        typeset_stack(ts, &site->stack, 0);
}

void section_bad_frees(struct typesetter *ts)
{
    size_t count = ts->model->bad_frees.count, rows = typeset_limit(ts, count, USUAL_BAD_FREES);
    if (count)
        typeset_heading(ts, ts->red, "Bad frees");
    for (size_t i = 0; i < rows; i++)
        print_bad_free(ts, ts->model->bad_frees.items[i]);
    if (rows < count)
        typeset_omit(ts, typeset_count(ts, count - rows, "more place"));
}

/* The memory, then all the objects as one count: a library keeps many kinds. */
static const char *exempt_amount(struct typesetter *ts, const struct stock *stock)
{
    const char *objects = typeset_count(ts, stock->objects.blocks, "object");
    if (!stock->memory.blocks)
        return words_stock(ts, stock);
    return TEXT(ts, "%8s in %s%s", typeset_size(ts, stock->memory.bytes),
                typeset_count(ts, stock->memory.blocks, "block"),
                stock->objects.blocks ? TEXT(ts, ", %s", objects) : "");
}

void section_exemptions(struct typesetter *ts)
{
    /* The CUDA runtime keeps objects in every program, so only --all lists a library's. */
    VECTOR(const struct exemption *) groups = {0};
    for (size_t i = 0; i < ts->model->exemptions.count; i++) {
        const struct exemption *group = &ts->model->exemptions.items[i];
        if (ts->view->all || group->suppression || group->stock.memory.blocks)
            PUSH(groups, group);
    }
    if (!groups.items)
        return;
    size_t rows = typeset_limit(ts, groups.count, USUAL_GROUPS), width = 0;
    typeset_heading(ts, ts->bold, "Never freed, but not counted as leaks");
    for (size_t i = 0; i < rows; i++) {
        size_t own = strlen(exempt_amount(ts, &groups.items[i]->stock));
        width = own > width ? own : width;
    }
    for (size_t i = 0; i < rows; i++) {
        const struct exemption *group = groups.items[i];
        const char *who = group->suppression
                              ? TEXT(ts, "suppressed by leak:%s", group->suppression)
                              : TEXT(ts, "kept by %s: %s", group->owner.name, group->owner.purpose);
        typeset_row(ts, TEXT(ts, "  %-*s  ", (int)width, exempt_amount(ts, &group->stock)), who);
    }
    if (rows < groups.count)
        typeset_omit(ts, typeset_count(ts, groups.count - rows, "more rule"));
    free(groups.items);
}
