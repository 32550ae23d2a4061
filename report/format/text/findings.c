/* The text report's leaks, bad frees, and memory that was set apart. */
#include "format/text/sections.h"

#include <inttypes.h>

enum {
    USUAL_LEAKS = 8,
    USUAL_LINES = 16, /* for a list; once they are used up, entries get their headline only */
    USUAL_FRAMES = 4,
    USUAL_BAD_FREES = 3,
    USUAL_GROUPS = 4,
};

/* One or more sites that read the same. */
struct entry {
    struct site *site;
    uint64_t look; /* a hash of what is printed */
    struct amount amount;
    uint64_t reclaimed_blocks;
};
typedef VECTOR(struct entry) entries;

/* A loop that the compiler unrolled is several sites, and so is one call that allocates several
 * times inside a library, but each is one thing to fix. */
static uint64_t look_of(struct page *page, const struct site *site)
{
    const struct stack *stack = &site->stack;
    uint64_t hash = hash_text(site->kind, label_memory(page, site));
    if (page->view->all)
        return hash_text(hash, site->id);
    for (size_t i = stack->headline; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        hash = frame->file ? hash_number(hash_text(hash, frame->file), frame->line)
                           : hash_number(hash_text(hash, frame->module->path), frame->offset);
    }
    return hash;
}

static int by_look(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->look != b->look ? COMPARE(a->look, b->look) : strcmp(a->site->id, b->site->id);
}

static int largest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = COMPARE(b->amount.bytes, a->amount.bytes);
    return order ? order : strcmp(a->site->id, b->site->id);
}

static entries gather(struct page *page, bool proven)
{
    entries list = {0};
    for (size_t i = 0; i < page->model->sites.count; i++) {
        struct site *site = page->model->sites.items[i];
        struct amount amount = proven ? amount_less(site->leaked, site->unproven) : site->unproven;
        if (amount.blocks && !(proven && site->excused))
            PUSH(list, (struct entry){site, look_of(page, site), amount,
                                      proven ? site->reclaimed_blocks : 0});
    }
    if (!list.items)
        return list;
    SORT(list, by_look);
    size_t kept = 1;
    for (size_t i = 1; i < list.count; i++) {
        if (list.items[kept - 1].look != list.items[i].look) {
            list.items[kept++] = list.items[i];
            continue;
        }
        amount_add(&list.items[kept - 1].amount, list.items[i].amount);
        count_add(&list.items[kept - 1].reclaimed_blocks, list.items[i].reclaimed_blocks);
    }
    list.count = kept;
    SORT(list, largest_first);
    return list;
}

static const char *entry_amount(struct page *page, const struct entry *entry)
{
    return TEXT(page, "%8s in %s", page_size(page, entry->amount.bytes),
                page_count(page, entry->amount.blocks, "block"));
}

static void print_reclaimed(struct page *page, const struct entry *entry)
{
    if (entry->reclaimed_blocks)
        fprintf(page->out, "%*s(%snever freed, but reclaimed when the context ended)\n",
                PAGE_STACK_INDENT, "",
                entry->reclaimed_blocks < entry->amount.blocks
                    ? TEXT(page, "%s of them ", page_number(page, entry->reclaimed_blocks))
                    : "");
}

static void print_entries(struct page *page, bool proven, const char *colour, const char *title)
{
    entries list = gather(page, proven);
    if (!list.items)
        return;
    size_t rows = page_limit(page, list.count, USUAL_LEAKS), width = 0;
    struct site **sites = allocate(rows, sizeof *sites);
    for (size_t i = 0; i < rows; i++) {
        size_t own = strlen(entry_amount(page, &list.items[i]));
        width = own > width ? own : width;
        sites[i] = list.items[i].site;
    }
    size_t lines = rows, depth = rows == 1 ? 2 * USUAL_FRAMES : USUAL_FRAMES;
    bool unlimited = page->view->all || page->view->top;

    page_heading(page, colour, title);
    for (size_t i = 0; i < rows; i++) {
        const struct entry *entry = &list.items[i];
        fprintf(page->out, "  %s%-*s%s  %s\n", page->bold, (int)width, entry_amount(page, entry),
                page->plain,
                (page->view->all ? label_site_in_range : label_site)(page, sites, rows, i,
                                                                     PAGE_WIDTH - 4 - width));
        print_reclaimed(page, entry);
        if (proven && entry->site->in_baseline.blocks)
            fprintf(page->out, "%*s(grew from %s in the baseline)\n", PAGE_STACK_INDENT, "",
                    page_amount(page, entry->site->in_baseline));
        if (unlimited || lines + depth <= USUAL_LINES)
            lines += page_stack(page, &entry->site->stack, depth);
        else
            page->abridged = true;
    }
    struct amount rest = {0};
    for (size_t i = rows; i < list.count; i++)
        amount_add(&rest, list.items[i].amount);
    if (rows < list.count)
        page_omit(page, TEXT(page, "%s, with %s", page_count(page, list.count - rows, "more site"),
                             page_amount(page, rest)));
    free(sites);
    free(list.items);
}

void section_leaks(struct page *page)
{
    const struct gate *gate = page->view->gate;
    print_entries(page, true, page->red,
                  gate && gate->demands.baseline ? "Leaks that are new or grew, largest first"
                                                 : "Leaks, largest first");
}

void section_unproven(struct page *page)
{
    print_entries(
        page, false, page->yellow,
        "Still allocated where the record ends (the program might have freed these later)");
}

static void print_bad_free(struct page *page, const struct bad_free *bad)
{
    const char *misuse = label_misuse(bad->misuse);
    const char *details =
        TEXT(page, "(error %" PRIu32 "%s%s%s)", bad->code, bad->count > 1 ? ", " : "",
             bad->count > 1 ? page_count(page, bad->count, "time") : "",
             bad->excused ? ", in the baseline" : "");
    size_t used = strlen(misuse) + strlen(details) + 5;
    fprintf(page->out, "  %s%s%s %s: %s\n", page->bold, misuse, page->plain, details,
            page_frame(page, stack_headline(&bad->stack), PAGE_WIDTH - used));
    page_stack(page, &bad->stack, USUAL_FRAMES - 1);
    if (!bad->site)
        return;
    struct site *site = (struct site *)bad->site;
    static const char lead[] = "    The block came from ";
    fprintf(page->out, "%s%s\n", lead, label_site(page, &site, 1, 0, PAGE_WIDTH - strlen(lead)));
    if (page->view->all)
        page_stack(page, &site->stack, 0);
}

void section_bad_frees(struct page *page)
{
    size_t count = page->model->bad_frees.count, rows = page_limit(page, count, USUAL_BAD_FREES);
    if (count)
        page_heading(page, page->red, "Bad frees");
    for (size_t i = 0; i < rows; i++)
        print_bad_free(page, page->model->bad_frees.items[i]);
    if (rows < count)
        page_omit(page, page_count(page, count - rows, "more place"));
}

void section_set_apart(struct page *page)
{
    size_t count = page->model->set_apart.count, rows = page_limit(page, count, USUAL_GROUPS);
    const struct set_apart *groups = page->model->set_apart.items;
    if (count)
        page_heading(page, page->bold, "Never freed, but not counted as leaks");
    size_t width = 0;
    for (size_t i = 0; i < rows; i++) {
        size_t own = strlen(page_count(page, groups[i].amount.blocks, "block"));
        width = own > width ? own : width;
    }
    for (size_t i = 0; i < rows; i++) {
        const struct set_apart *group = &groups[i];
        const char *who =
            group->suppression
                ? TEXT(page, "suppressed by leak:%s", group->suppression)
                : TEXT(page, "kept by %s: %s", group->owner.name, group->owner.purpose);
        fprintf(page->out, "  %8s in %-*s  %s\n", page_size(page, group->amount.bytes), (int)width,
                page_count(page, group->amount.blocks, "block"),
                page_fit(page, who, PAGE_WIDTH - 16 - width, PAGE_WIDTH));
    }
    if (rows < count)
        page_omit(page, page_count(page, count - rows, "more rule"));
}
