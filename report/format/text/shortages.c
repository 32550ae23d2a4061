/* The text report's account of why memory ran out. */
#include "format/text/sections.h"

enum {
    USUAL_SHORTAGES = 2,
    USUAL_HOLDERS = 8,
    USUAL_FRAMES = 4,
    REQUEST_FRAMES = 12,
    FRAME_WIDTH = 44,
};

static const char *request_of(struct page *page, const struct shortage *shortage)
{
    const char *text = kinds[shortage->kind].words;
    if (shortage->requested)
        text = TEXT(page, "%s of %s", page_size(page, shortage->requested), text);
    return TEXT(page, "%s, by %s", text,
                page_frame(page, stack_headline(&shortage->stack), FRAME_WIDTH));
}

void section_failures(struct page *page)
{
    const struct model *model = page->model;
    const struct process *first = NULL;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = &model->processes.items[i];
        if (process->shortage && (!first || process->start_ns + process->shortage->at_ns <
                                                first->start_ns + first->shortage->at_ns))
            first = process;
    }
    if (!first)
        return;
    uint64_t count = model->totals.failed_allocations;
    page_field(
        page, page->yellow, "Failed",
        TEXT(page, "%s ran out of memory%s%s: %s", page_count(page, count, "allocation"),
             count > 1 ? "; the first" : "",
             model->processes.count > 1 ? TEXT(page, ", in %s", label_process(page, first)) : "",
             request_of(page, first->shortage)));
    page->abridged |= !page->view->all;
}

static void print_part(struct page *page, const struct shortage *shortage, uint64_t bytes,
                       const char *what)
{
    fprintf(page->out, "  %8s%8s  %s\n", page_size(page, bytes),
            shortage->total_bytes ? page_percent(page, bytes, shortage->total_bytes) : "", what);
}

static void print_division(struct page *page, const struct shortage *shortage)
{
    const char *title = kind_is_host_memory(shortage->kind) ? "Pinned memory"
                        : shortage->device >= 0 ? TEXT(page, "Memory of GPU %d", shortage->device)
                                                : "Memory of the GPU";
    if (shortage->total_bytes)
        title = TEXT(page, "%s: %s", title, page_size(page, shortage->total_bytes));
    else
        title = TEXT(page, "%s, as far as this process holds it", title);
    page_heading(page, page->bold, title);
    print_part(page, shortage, shortage->live_bytes, "live blocks");
    print_part(page, shortage, shortage->padding_bytes, "their padding");
    if (shortage->cached_bytes)
        print_part(page, shortage, shortage->cached_bytes, "cached");
    if (!shortage->total_bytes)
        return;
    print_part(page, shortage, shortage->other_bytes,
               "the rest: the context, other processes, the driver's rounding");
    print_part(page, shortage, shortage->free_bytes, "free");
}

static const char *age_of(struct page *page, const struct holder *holder)
{
    const char *oldest = page_duration(page, holder->oldest_ns);
    const char *youngest = page_duration(page, holder->youngest_ns);
    return strcmp(oldest, youngest) ? TEXT(page, "%s to %s", youngest, oldest) : oldest;
}

static void print_holders(struct page *page, const struct shortage *shortage)
{
    const struct holder *holders = shortage->holders.items;
    size_t count = shortage->holders.count, rows = page_limit(page, count, USUAL_HOLDERS),
           width = 0;
    page_heading(page, page->bold,
                 count ? "Outstanding allocations, largest first"
                       : "No allocation of this process was outstanding there");
    struct site **sites = allocate(rows, sizeof *sites);
    const char **amounts = allocate(rows, sizeof *amounts);
    for (size_t i = 0; i < rows; i++) {
        sites[i] = (struct site *)holders[i].site;
        amounts[i] =
            TEXT(page, "%8s in %s, %s old", page_size(page, holders[i].amount.bytes),
                 page_count(page, holders[i].amount.blocks, "block"), age_of(page, &holders[i]));
        width = strlen(amounts[i]) > width ? strlen(amounts[i]) : width;
    }
    for (size_t i = 0; i < rows; i++) {
        fprintf(page->out, "  %s%-*s%s  %s\n", page->bold, (int)width, amounts[i], page->plain,
                label_site_in_range(page, sites, rows, i, PAGE_WIDTH - 4 - width));
        page_stack(page, &sites[i]->stack, USUAL_FRAMES);
    }
    struct amount rest = {0};
    for (size_t i = rows; i < count; i++)
        amount_add(&rest, holders[i].amount);
    if (rows < count)
        page_omit(page, TEXT(page, "%s, with %s", page_count(page, count - rows, "more site"),
                             page_amount(page, rest)));
    free(amounts);
    free(sites);
}

static void print_shortage(struct page *page, const struct process *process)
{
    const struct shortage *shortage = process->shortage;
    const char *who =
        page->model->processes.count > 1 ? TEXT(page, " in %s", label_process(page, process)) : "";
    page_heading(
        page, page->red,
        TEXT(page, "Out of memory%s, %s into the run", who, page_duration(page, shortage->at_ns)));
    page_field(page, "", "Request", request_of(page, shortage));
    page_stack(page, &shortage->stack, REQUEST_FRAMES);
    print_division(page, shortage);
    print_holders(page, shortage);
}

void section_shortages(struct page *page)
{
    const struct model *model = page->model;
    size_t most = page_limit(page, model->processes.count, USUAL_SHORTAGES), count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].shortage && count++ < most)
            print_shortage(page, &model->processes.items[i]);
    }
    if (count > most)
        page_omit(page,
                  TEXT(page, "%s that ran out", page_count(page, count - most, "more process")));
}
