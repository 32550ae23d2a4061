#include "format/text/out_of_memory.h"

#include "wording/amounts.h"
#include "wording/labels.h"
#include "wording/typeset_stack.h"

enum {
    USUAL_PROCESSES = 2,
    USUAL_HOLDERS = 8,
    USUAL_TAKERS = 4,
    USUAL_FRAMES = 4,
    REQUEST_FRAMES = 12,
    FRAME_WIDTH = 44,
};

static const char *request_of(struct typesetter *ts, const struct out_of_memory *oom)
{
    const char *text = kinds[oom->kind].words;
    if (oom->requested)
        text = TEXT(ts, "%s of %s", typeset_size(ts, oom->requested), text);
    return TEXT(ts, "%s, by %s", text, typeset_frame(ts, stack_headline(&oom->stack), FRAME_WIDTH));
}

void section_first_failure(struct typesetter *ts)
{
    const struct model *model = ts->model;
    const struct process *first = NULL;
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = &model->processes.items[i];
        if (process->out_of_memory && (!first || process->start_ns + process->out_of_memory->at_ns <
                                                     first->start_ns + first->out_of_memory->at_ns))
            first = process;
    }
    if (!first)
        return;
    uint64_t count = model->totals.failed_allocations;
    typeset_field(
        ts, ts->yellow, "Failed",
        TEXT(ts, "%s ran out of memory%s%s: %s", typeset_count(ts, count, "allocation"),
             count > 1 ? "; the first" : "",
             model->processes.count > 1 ? TEXT(ts, ", in %s", label_process(ts, first)) : "",
             request_of(ts, first->out_of_memory)));
    ts->abridged |= !ts->view->all;
}

static void print_part(struct typesetter *ts, const struct out_of_memory *oom, uint64_t bytes,
                       const char *what)
{
    fprintf(ts->out, "  %8s%8s  %s\n", typeset_size(ts, bytes),
            oom->total_bytes ? typeset_percent(ts, bytes, oom->total_bytes) : "", what);
}

/* Names what holds 1% of the device or more, and returns what is left of the other bytes. An
 * object's site gives the most that it ever held, which may have been at another time. */
static uint64_t print_takers(struct typesetter *ts, const struct out_of_memory *oom)
{
    uint64_t left = oom->other_bytes;
    for (size_t i = 0; i < oom->takers.count && i < USUAL_TAKERS; i++) {
        const struct taker *taker = &oom->takers.items[i];
        uint64_t bytes = taker->amount.bytes < left ? taker->amount.bytes : left;
        if (bytes <= oom->total_bytes / 100)
            break;
        print_part(ts, oom, bytes,
                   TEXT(ts, "%s%s, from %s", kind_is_object(taker->site->kind) ? "up to " : "",
                        words_taker(ts, taker),
                        typeset_frame(ts, stack_headline(&taker->site->stack), FRAME_WIDTH)));
        left -= bytes;
    }
    return left;
}

static const char *on_pool(struct typesetter *ts, const struct pool_use *pool)
{
    const char *name = label_pool(ts, pool->name), *used = typeset_size(ts, pool->used_bytes);
    if (!pool->bytes)
        return TEXT(ts, "%s has %s in use", name, used);
    return TEXT(ts, "%s has %s: %s in use, %s free or fragmented", name,
                typeset_size(ts, pool->bytes), used,
                typeset_size(ts, count_less(pool->bytes, pool->used_bytes)));
}

static void print_division(struct typesetter *ts, const struct out_of_memory *oom)
{
    const char *title = kind_is_host_memory(oom->kind) ? "Pinned memory"
                        : oom->device >= 0             ? TEXT(ts, "Memory of GPU %d", oom->device)
                                                       : "Memory of the GPU";
    if (oom->total_bytes)
        title = TEXT(ts, "%s: %s", title, typeset_size(ts, oom->total_bytes));
    else
        title = TEXT(ts, "%s, as far as this process holds it", title);
    typeset_heading(ts, ts->bold, title);
    print_part(ts, oom, oom->live_bytes, "live blocks");
    for (size_t i = 0; i < oom->pools.count; i++)
        typeset_row(ts, TEXT(ts, "%22s", ""), on_pool(ts, &oom->pools.items[i]));
    print_part(ts, oom, oom->padding_bytes, "their padding");
    if (oom->cached_bytes)
        print_part(ts, oom, oom->cached_bytes, "cached");
    if (!oom->total_bytes)
        return;
    uint64_t rest = print_takers(ts, oom);
    print_part(ts, oom, rest,
               rest < oom->other_bytes
                   ? "the rest: other processes, and what else the driver keeps"
                   : "the rest: the context, other processes, the driver's rounding");
    print_part(ts, oom, oom->free_bytes, "free");
}

static const char *age_of(struct typesetter *ts, const struct holder *holder)
{
    const char *oldest = typeset_duration(ts, holder->oldest_ns);
    const char *youngest = typeset_duration(ts, holder->youngest_ns);
    return strcmp(oldest, youngest) ? TEXT(ts, "%s to %s", youngest, oldest) : oldest;
}

static void print_holders(struct typesetter *ts, const struct out_of_memory *oom)
{
    const struct holder *holders = oom->holders.items;
    size_t count = oom->holders.count, rows = typeset_limit(ts, count, USUAL_HOLDERS), width = 0;
    typeset_heading(ts, ts->bold,
                    count ? "Outstanding allocations, largest first"
                          : "No allocation of this process was outstanding there");
    struct site **sites = allocate(rows, sizeof *sites);
    const char **amounts = allocate(rows, sizeof *amounts);
    for (size_t i = 0; i < rows; i++) {
        sites[i] = (struct site *)holders[i].site;
        amounts[i] =
            TEXT(ts, "%8s in %s, %s old", typeset_size(ts, holders[i].amount.bytes),
                 typeset_count(ts, holders[i].amount.blocks, "block"), age_of(ts, &holders[i]));
        width = strlen(amounts[i]) > width ? strlen(amounts[i]) : width;
    }
    const char **labels = label_sites(ts, sites, rows, typeset_room(ts, 4 + width), true);
    for (size_t i = 0; i < rows; i++) {
        typeset_row(ts, TEXT(ts, "  %s%-*s%s  ", ts->bold, (int)width, amounts[i], ts->plain),
                    labels[i]);
        if (!sites[i]->fills)
            typeset_stack(ts, &sites[i]->stack, USUAL_FRAMES);
    }
    struct amount rest = {0};
    for (size_t i = rows; i < count; i++)
        amount_add(&rest, holders[i].amount);
    if (rows < count)
        typeset_omit(ts, TEXT(ts, "%s, with %s", typeset_count(ts, count - rows, "more site"),
                              typeset_amount(ts, rest)));
    free(amounts);
    free(labels);
    free(sites);
}

static void print_process(struct typesetter *ts, const struct process *process)
{
    const struct out_of_memory *oom = process->out_of_memory;
    const char *who =
        ts->model->processes.count > 1 ? TEXT(ts, " in %s", label_process(ts, process)) : "";
    typeset_heading(
        ts, ts->red,
        TEXT(ts, "Out of memory%s, %s into the run", who, typeset_duration(ts, oom->at_ns)));
    typeset_field(ts, "", "Request", request_of(ts, oom));
    typeset_stack(ts, &oom->stack, REQUEST_FRAMES);
    print_division(ts, oom);
    print_holders(ts, oom);
}

void section_out_of_memory(struct typesetter *ts)
{
    const struct model *model = ts->model;
    size_t most = typeset_limit(ts, model->processes.count, USUAL_PROCESSES), count = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].out_of_memory && count++ < most)
            print_process(ts, &model->processes.items[i]);
    }
    if (count > most)
        typeset_omit(ts,
                     TEXT(ts, "%s that ran out", typeset_count(ts, count - most, "more process")));
}
