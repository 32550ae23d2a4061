/* The head of the text report: who ran, and the totals. */
#include "format/text/sections.h"

#include "base/printable.h"

#include <inttypes.h>

void section_title(struct page *page)
{
    const struct model *model = page->model;
    const struct process *first = model->processes.items;
    const char *who = TEXT(page, "pid %" PRIu32, first->pid), *command = first->command;
    if (model->processes.count > 1)
        who = page_count(page, model->processes.count, "process");
    else if (first->rank >= 0)
        who =
            TEXT(page, "rank %d, %s on %s", first->rank, who, page_fit(page, first->host, 24, 24));
    for (size_t i = 1; i < model->processes.count && command == first->command; i++) {
        if (strcmp(model->processes.items[i].command, first->command) != 0)
            command = TEXT(page, "%s and others", first->command);
    }
    size_t width = PAGE_WIDTH - strlen("gpushim:  ()") - printable_width(who);
    fprintf(page->out, "%sgpushim: %s%s%s(%s)\n", page->bold,
            page_fit(page, command, width, width * 2 / 3), page->plain, *command ? " " : "", who);
}

static const char *pool_reason(const struct process *process)
{
    return process->pool_reason;
}

static const char *wait_reason(const struct process *process)
{
    return process->waits ? process->wait_reason : "";
}

/* "because ...", from the first process that gives a reason; NULL if none does. */
static const char *because(struct page *page, const char *(*reason_of)(const struct process *))
{
    const struct model *model = page->model;
    const char *reason = "";
    size_t count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        const char *own = reason_of(&model->processes.items[i]);
        reason = *reason ? reason : own;
        count += *own && !strcmp(own, reason);
    }
    if (!count)
        return NULL;
    if (count == model->processes.count)
        return TEXT(page, "because %s", reason);
    return TEXT(page, "because %s (in %zu of %zu processes)", reason, count,
                model->processes.count);
}

static void print_allocations(struct page *page, bool pool_off)
{
    const struct totals *totals = &page->model->totals;
    if (!totals->allocated.blocks) {
        page_field(page, "", "Allocations", "none seen");
        return;
    }
    const char *text = TEXT(page, "%s, %s in all", page_number(page, totals->allocated.blocks),
                            page_size(page, totals->allocated.bytes));
    /* A live file's counters may be a step apart. */
    uint64_t count = totals->allocated.blocks;
    uint64_t hits = totals->cache_hits < count ? totals->cache_hits : count;
    if (hits || !pool_off)
        text = TEXT(page, "%s; cache hit rate %s", text, page_percent(page, hits, count));
    page_field(page, "", "Allocations", text);
}

static void print_kinds(struct page *page)
{
    const struct usage *all = page->model->usage.items;
    size_t count = page->model->usage.count;
    if (!count || (count == 1 && all->kind == CAPTURE_DEVICE && all->device <= 0))
        return;
    size_t shown = page->view->all || count < 8 ? count : 8;
    const char *text = "";
    for (size_t i = 0; i < shown; i++) {
        const char *name = kinds[all[i].kind].name;
        if (all[i].device >= 0 && page_names_devices(page))
            name = TEXT(page, "%s on GPU %d", name, all[i].device);
        text = TEXT(page, "%s%s%s %s (%s)", text, i ? ", " : "",
                    page_number(page, all[i].allocated.blocks), name,
                    page_size(page, all[i].allocated.bytes));
    }
    page->abridged |= shown < count;
    page_field(page, "", "Kinds",
               shown < count ? TEXT(page, "%s and %zu more", text, count - shown) : text);
}

static void print_frees(struct page *page)
{
    const struct totals *totals = &page->model->totals;
    const char *text = page_number(page, totals->frees), *reason = because(page, wait_reason);
    uint64_t pooled = totals->barrier_frees + totals->waited_frees;
    if (totals->waited_frees)
        text = TEXT(page, "%s; %s waited for the GPU%s%s", text,
                    totals->waited_frees == totals->frees ? "all"
                                                          : page_number(page, totals->waited_frees),
                    reason ? " " : "", reason ? reason : "");
    else if (pooled && pooled >= totals->frees)
        text = TEXT(page, "%s; none had to wait for the GPU", text);
    else if (pooled)
        text =
            TEXT(page, "%s; %s did not have to wait for the GPU", text, page_number(page, pooled));
    if (pooled && pooled < totals->frees)
        text =
            TEXT(page, "%s; the driver served %s", text, page_number(page, totals->frees - pooled));
    else if (!pooled && totals->frees)
        text = TEXT(page, "%s, served by the driver", text);
    page_field(page, "", "Frees", text);
}

void section_time(struct page *page)
{
    const struct totals *totals = &page->model->totals;
    const struct times *times = &totals->times;
    uint64_t spent = times->allocating_ns + times->freeing_ns, run = totals->duration_ns;
    if (!spent || !run)
        return;
    page_field(page, "", "Time",
               TEXT(page, "%s allocating and %s freeing: %s of %s %s%s",
                    page_duration(page, times->allocating_ns),
                    page_duration(page, times->freeing_ns), page_percent(page, spent, run),
                    page->model->processes.count > 1 ? "the processes'" : "the run's",
                    page_duration(page, run), spent > run ? ", summed over threads" : ""));

    const char *text = "no waiting for the GPU in frees";
    if (times->waiting_ns)
        text = TEXT(page, "%s more (%s) waiting for the GPU in frees",
                    page_duration(page, times->waiting_ns),
                    page_percent(page, times->waiting_ns, run));
    if (times->unsplit_frees) {
        const char *unsplit = TEXT(page, "freeing includes any waiting in %s",
                                   page_count(page, times->unsplit_frees, "free"));
        text = times->waiting_ns ? TEXT(page, "%s; %s", text, unsplit) : unsplit;
    }
    if (times->saved_ns)
        text = TEXT(page, "%s; the pool saved an estimated %s", text,
                    page_duration(page, times->saved_ns));
    page_field(page, "", "", text);
}

void section_summary(struct page *page)
{
    const struct model *model = page->model;
    const struct totals *totals = &model->totals;
    const char *pool_off = because(page, pool_reason);
    section_title(page);
    print_allocations(page, pool_off);
    print_kinds(page);
    if (totals->allocated.blocks) {
        print_frees(page);
        page_field(page, "", "Peak",
                   TEXT(page, "%s live, %s held with cache and padding%s",
                        page_size(page, totals->peak_live_bytes),
                        page_size(page, totals->peak_held_bytes),
                        model->processes.count > 1 ? ", in the largest process" : ""));
        section_timeline(page);
        section_time(page);
    }
    page_field(page, "", "Launches", page_number(page, totals->launches));
    if (pool_off)
        page_field(page, "", "Pool", TEXT(page, "off %s", pool_off));
    if (totals->cache_flushes)
        page_field(page, "", "Cache",
                   TEXT(page, "emptied %s because memory ran out",
                        page_count(page, totals->cache_flushes, "time")));
    section_failures(page);
}
