#include "format/text/summary.h"

#include "base/printable.h"
#include "format/text/footprint.h"
#include "format/text/out_of_memory.h"
#include "format/text/peak.h"
#include "wording/amounts.h"
#include "wording/speed_words.h"

#include <inttypes.h>

void section_title(struct typesetter *ts)
{
    const struct model *model = ts->model;
    const struct process *first = model->processes.items;
    const char *who = TEXT(ts, "pid %" PRIu32, first->pid), *command = first->command;
    if (model->processes.count > 1)
        who = typeset_count(ts, model->processes.count, "process");
    else if (first->rank >= 0)
        who = TEXT(ts, "rank %d, %s on %s", first->rank, who, typeset_fit(ts, first->host, 24, 24));
    for (size_t i = 1; i < model->processes.count && command == first->command; i++) {
        if (strcmp(model->processes.items[i].command, first->command) != 0)
            command = TEXT(ts, "%s and others", first->command);
    }
    size_t width = typeset_room(ts, strlen("gpushim:  ()") + printable_width(who));
    fprintf(ts->out, "%sgpushim: %s%s%s(%s)\n", ts->bold,
            typeset_fit(ts, command, width, width * 2 / 3), ts->plain, *command ? " " : "", who);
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
static const char *because(struct typesetter *ts, const char *(*reason_of)(const struct process *))
{
    const struct model *model = ts->model;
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
        return TEXT(ts, "because %s", reason);
    return TEXT(ts, "because %s (in %zu of %zu processes)", reason, count, model->processes.count);
}

static void print_allocations(struct typesetter *ts, bool pool_off)
{
    const struct totals *totals = &ts->model->totals;
    if (!totals->allocated.memory.blocks) {
        typeset_field(ts, "", "Allocations", "none seen");
        return;
    }
    const char *text =
        TEXT(ts, "%s, %s in all", typeset_number(ts, totals->allocated.memory.blocks),
             typeset_size(ts, totals->allocated.memory.bytes));
    /* A running process may have updated one counter and not yet the other. */
    uint64_t count = totals->allocated.memory.blocks;
    uint64_t hits = totals->cache_hits < count ? totals->cache_hits : count;
    if (hits || !pool_off)
        text = TEXT(ts, "%s; cache hit rate %s", text, typeset_percent(ts, hits, count));
    typeset_field(ts, "", "Allocations", text);
}

static void print_kinds(struct typesetter *ts)
{
    const struct usage *all = ts->model->usage.items;
    size_t count = ts->model->usage.count;
    if (!count || (count == 1 && all->kind == CAPTURE_DEVICE && all->device <= 0))
        return;
    size_t shown = ts->view->all || count < 8 ? count : 8;
    const char *text = "";
    for (size_t i = 0; i < shown; i++) {
        const char *name = kinds[all[i].kind].name;
        if (all[i].device >= 0 && typeset_names_devices(ts))
            name = TEXT(ts, "%s on GPU %d", name, all[i].device);
        text = TEXT(ts, "%s%s%s %s (%s)", text, i ? ", " : "",
                    typeset_number(ts, all[i].allocated.blocks), name,
                    typeset_size(ts, all[i].allocated.bytes));
    }
    ts->abridged |= shown < count;
    typeset_field(ts, "", "Kinds",
                  shown < count ? TEXT(ts, "%s and %zu more", text, count - shown) : text);
}

static void print_objects(struct typesetter *ts)
{
    const struct stock *made = &ts->model->totals.allocated;
    struct stock counts = {0};
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
        if (kind_is_object(kind))
            stock_add(&counts, kind, (struct amount){.blocks = made->of[kind].blocks});
    }
    if (stock_any(&counts))
        typeset_field(ts, "", "Objects", TEXT(ts, "%s created", words_stock(ts, &counts)));
}

static void print_frees(struct typesetter *ts)
{
    const struct totals *totals = &ts->model->totals;
    const char *text = typeset_number(ts, totals->frees), *reason = because(ts, wait_reason);
    uint64_t pooled = totals->barrier_frees + totals->waited_frees;
    if (totals->waited_frees)
        text =
            TEXT(ts, "%s; %s waited for the GPU%s%s", text,
                 totals->waited_frees == totals->frees ? "all"
                                                       : typeset_number(ts, totals->waited_frees),
                 reason ? " " : "", reason ? reason : "");
    else if (pooled && pooled >= totals->frees)
        text = TEXT(ts, "%s; none had to wait for the GPU", text);
    else if (pooled)
        text =
            TEXT(ts, "%s; %s did not have to wait for the GPU", text, typeset_number(ts, pooled));
    if (pooled && pooled < totals->frees)
        text =
            TEXT(ts, "%s; the driver served %s", text, typeset_number(ts, totals->frees - pooled));
    else if (!pooled && totals->frees)
        text = TEXT(ts, "%s, served by the driver", text);
    typeset_field(ts, "", "Frees", text);
}

void section_time(struct typesetter *ts)
{
    const struct totals *totals = &ts->model->totals;
    const struct times *times = &totals->times;
    uint64_t spent = times->allocating_ns + times->freeing_ns, run = totals->duration_ns;
    if (!spent || !run)
        return;
    typeset_field(ts, "", "Time",
                  TEXT(ts, "%s allocating and %s freeing: %s of %s %s%s",
                       typeset_duration(ts, times->allocating_ns),
                       typeset_duration(ts, times->freeing_ns), typeset_percent(ts, spent, run),
                       ts->model->processes.count > 1 ? "the processes'" : "the run's",
                       typeset_duration(ts, run), spent > run ? ", summed over threads" : ""));

    const char *text = "no waiting for the GPU in frees";
    if (times->waiting_ns)
        text = TEXT(ts, "%s more (%s) waiting for the GPU in frees",
                    typeset_duration(ts, times->waiting_ns),
                    typeset_percent(ts, times->waiting_ns, run));
    if (times->unsplit_frees) {
        const char *unsplit = TEXT(ts, "the time freeing may include waits for the GPU, in %s",
                                   typeset_count(ts, times->unsplit_frees, "free"));
        text = times->waiting_ns ? TEXT(ts, "%s; %s", text, unsplit) : unsplit;
    }
    typeset_field(ts, "", "", text);
}

static void print_speed(struct typesetter *ts)
{
    const char *text = words_staged(ts);
    if (text)
        typeset_field(ts, "", "Copies", text);
    for (unsigned cost = 0; cost < CAPTURE_COSTS; cost++) {
        if ((text = words_advice(ts, cost)))
            typeset_field(ts, "", "Slow", text);
    }
}

void section_summary(struct typesetter *ts)
{
    const struct model *model = ts->model;
    const struct totals *totals = &model->totals;
    const char *pool_off = because(ts, pool_reason);
    section_title(ts);
    print_allocations(ts, pool_off);
    print_kinds(ts);
    if (totals->allocated.memory.blocks) {
        print_frees(ts);
        typeset_field(ts, "", "Peak",
                      TEXT(ts, "%s live, %s held with cache and padding%s",
                           typeset_size(ts, totals->peak_live_bytes),
                           typeset_size(ts, totals->peak_held_bytes),
                           model->processes.count > 1 ? ", in the largest process" : ""));
        section_timeline(ts);
        section_time(ts);
    }
    print_speed(ts);
    section_footprint(ts);
    print_objects(ts);
    typeset_field(ts, "", "Launches", typeset_number(ts, totals->launches));
    if (pool_off)
        typeset_field(ts, "", "Pool", TEXT(ts, "off %s", pool_off));
    if (totals->cache_flushes)
        typeset_field(ts, "", "Cache",
                      TEXT(ts, "emptied %s because memory ran out",
                           typeset_count(ts, totals->cache_flushes, "time")));
    section_first_failure(ts);
}
