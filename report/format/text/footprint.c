#include "format/text/footprint.h"

#include "wording/amounts.h"
#include "wording/labels.h"

enum {
    USUAL_DEVICES = 4,
    USUAL_TAKERS = 4,
    SIZE_COLUMNS = 15,
    NOTABLE_BYTES = 32 << 20,
};

#define TAKER_ROW "%13s  %-*s  "

/* Peaks of different processes do not add up, so the text shows the largest. */
static const struct process *largest(const struct model *model)
{
    const struct process *most = model->processes.items;
    for (const struct process *other = most;
         other < model->processes.items + model->processes.count; other++) {
        if (other->account.bytes > most->account.bytes || !most->account.devices.count)
            most = other;
    }
    return most;
}

static const char *on_device(struct typesetter *ts, const struct footprint *footprint)
{
    if (footprint->source == CAPTURE_FROM_NOWHERE)
        return "not known: NVML does not list this process, and others may be using the GPU";
    const struct capture_reading *peak = &footprint->peak;
    return TEXT(ts, "%s at most (%s): %s allocated, %s the driver's", typeset_size(ts, peak->bytes),
                footprint->source == CAPTURE_FROM_NVML ? "as in nvidia-smi"
                                                       : "an estimate, without contexts",
                typeset_size(ts, peak->held_bytes),
                typeset_size(ts, count_less(peak->bytes, peak->held_bytes)));
}

void section_footprint(struct typesetter *ts)
{
    const struct process *process = largest(ts->model);
    size_t count = process->account.devices.count, rows = typeset_limit(ts, count, USUAL_DEVICES);
    for (size_t i = 0; i < rows; i++) {
        const struct footprint *footprint = &process->account.devices.items[i];
        const char *text = on_device(ts, footprint);
        if (count > 1 || footprint->device)
            text = TEXT(ts, "GPU %d: %s", footprint->device, text);
        if (ts->model->processes.count > 1)
            text = TEXT(ts, "%s, in %s", text, label_process(ts, process));
        typeset_field(ts, "", i ? "" : "On the GPU", text);
    }
    if (rows < count)
        typeset_omit(ts, typeset_count(ts, count - rows, "more GPU"));
}

/* Every program has a context and a little code, which the summary's line covers. */
static bool is_ordinary(const struct account *account)
{
    uint64_t more = 0;
    for (size_t i = 0; i < account->takers.count; i++) {
        const struct taker *taker = &account->takers.items[i];
        if (kind_is_object(taker->site->kind) || taker->site->cause != CAPTURE_FOR_CONTEXT)
            count_add(&more, taker->amount.bytes);
    }
    return more < NOTABLE_BYTES;
}

void section_takers(struct typesetter *ts)
{
    const struct process *process = largest(ts->model);
    const struct account *account = &process->account;
    const struct taker *all = account->takers.items;
    if (!account->takers.count || (is_ordinary(account) && !ts->view->all))
        return;
    size_t count = account->takers.count, rows = typeset_limit(ts, count, USUAL_TAKERS);
    struct site **sites = allocate(rows, sizeof *sites);
    int width = 0;
    for (size_t i = 0; i < rows; i++) {
        int own = (int)strlen(words_taker(ts, &all[i]));
        width = own > width ? own : width;
        sites[i] = all[i].site;
    }
    const char **labels =
        label_sites(ts, sites, rows, typeset_room(ts, SIZE_COLUMNS + width + 2), false);
    const char *whose =
        ts->model->processes.count > 1 ? TEXT(ts, " (in %s)", label_process(ts, process)) : "";
    typeset_heading(ts, ts->bold, TEXT(ts, TAKER_ROW "At%s", "Driver took", width, "For", whose));
    for (size_t i = 0; i < rows; i++)
        typeset_row(ts,
                    TEXT(ts, TAKER_ROW, typeset_size(ts, all[i].amount.bytes), width,
                         words_taker(ts, &all[i])),
                    labels[i]);
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, all[i].amount.bytes);
    if (rows < count)
        typeset_omit(ts, TEXT(ts, "%s, with %s", typeset_count(ts, count - rows, "more site"),
                              typeset_size(ts, rest)));
    if (account->unexplained_bytes)
        fprintf(ts->out, "%13s  not traced to a call\n",
                typeset_size(ts, account->unexplained_bytes));
    free(labels);
    free(sites);
}
