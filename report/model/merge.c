#include "model/merge.h"

#include "base/printable.h"
#include "base/progress.h"
#include "model/footprint.h"
#include "model/hunt_merge.h"
#include "model/merge_stack.h"
#include "model/refused_calls.h"
#include "model/tests_merge.h"
#include "symbols/names.h"

#include <stdio.h>

/* A stack's key is a hash already, so uthash need not compute one. */
#define FIND_BY_KEY(table, key, found) \
    HASH_FIND_BYHASHVALUE(hh, table, &(key), sizeof(key), (unsigned)(key).calls, found)
#define ADD_BY_KEY(table, item) \
    HASH_ADD_BYHASHVALUE(hh, table, key, sizeof(item)->key, (unsigned)(item)->key.calls, item)

static void set_add(number_set *set, int64_t number)
{
    size_t at = set->count;
    while (at && set->items[at - 1] > number)
        at--;
    if (at && set->items[at - 1] == number)
        return;
    PUSH(*set, number);
    memmove(set->items + at + 1, set->items + at, (set->count - 1 - at) * sizeof number);
    set->items[at] = number;
}

static char *command_line(const struct capture_command *command)
{
    char *line;
    size_t size;
    FILE *out = must(open_memstream(&line, &size));
    for (size_t at = 0; command && at < command->length;) {
        char *argument = must(strndup(command->arguments + at, command->length - at));
        char *word = printable_word(argument);
        fprintf(out, "%s%s", at ? " " : "", word);
        at += strlen(argument) + 1;
        free(word);
        free(argument);
    }
    fclose(out);
    return must(line);
}

static void add_time(struct capture_time *sum, struct capture_time time)
{
    count_add(&sum->calls, time.calls);
    count_add(&sum->ns, time.ns);
}

static void add_staged(struct capture_staged *sum, struct capture_staged staged)
{
    add_time(&sum->time, staged.time);
    count_add(&sum->bytes, staged.bytes);
}

static void add_times(struct times *sum, const struct capture *capture)
{
    const struct capture_times *times = &capture->header->times;
    count_add(&sum->allocating_ns, times->allocating_ns);
    count_add(&sum->freeing_ns, count_less(times->freeing_ns, times->waiting_ns));
    count_add(&sum->waiting_ns, times->waiting_ns);
    count_add(&sum->unsplit_frees, times->unsplit_frees);
    if (!capture->speed)
        return;
    add_staged(&sum->uploads, capture->speed->uploads);
    add_staged(&sum->downloads, capture->speed->downloads);
    for (size_t i = 0; i < CAPTURE_COSTS; i++)
        add_time(&sum->costs[i], capture->speed->costs[i]);
}

/* Peaks of different processes do not add up, so the sites' bytes_at_peak come from the process
 * with the largest. */
static void note_peak_process(struct model *model, const struct process *process)
{
    if (process->peak_live_bytes <= model->totals.peak_live_bytes)
        return;
    model->peak_process = model->processes.count;
    for (size_t i = 0; i < model->sites.count; i++)
        model->sites.items[i]->bytes_at_peak = 0;
}

/* A site that changed after the peak has saved it. If none has, the peak is now. */
static uint64_t peak_of_pooled(const struct capture *capture)
{
    uint64_t live = 0, peak = 0;
    for (size_t i = 0; i < capture->sites.count; i++) {
        const struct capture_site *record = capture->sites.items[i];
        if (kind_is_pooled(record->kind)) {
            count_add(&live, record->live_bytes);
            keep_largest(&peak, record->saved_for_peak);
        }
    }
    keep_largest(&peak, live);
    return peak;
}

static void add_process(struct model *model, const struct capture *capture)
{
    const struct capture_header *header = capture->header;
    struct process process = {
        .pid = header->pid,
        .rank = header->rank < 0 ? -1 : header->rank,
        .command = command_line(capture->command),
        .host = printable(header->host),
        .wait_reason = printable(header->wait_reason),
        .pool_reason = printable(header->pool_reason),
        .exited = header->state == CAPTURE_EXITED,
        .seen_running = capture->seen_running,
        .waits = header->wait == CAPTURE_WAIT_HOST,
        .tracks_objects = header->version > 1,
        .exit_status = header->exit_status,
        .gaps = header->gaps,
        .notes = header->notes,
        .driver_version = header->driver_version,
        .fault_code = header->fault_code,
        .init_code = header->init_code,
        .peak_pooled_bytes = peak_of_pooled(capture),
    };
    count_add(&process.barrier_frees, header->totals.barrier_frees);
    count_add(&process.waited_frees, header->totals.waited_frees);
    count_add(&process.cache_flushes, header->totals.cache_flushes);
    count_add(&process.peak_live_bytes, header->totals.peak_live_bytes);
    count_add(&process.live_bytes, header->totals.live_bytes);
    count_add(&process.held_bytes, header->totals.held_bytes);
    count_add(&process.start_ns, header->start_ns);
    count_add(&process.duration_ns, timeline_duration(capture));
    add_times(&process.times, capture);
    timeline_read(&process.timeline, capture);
    note_peak_process(model, &process);
    PUSH(model->processes, process);

    struct totals *totals = &model->totals;
    count_add(&totals->duration_ns, process.duration_ns);
    add_times(&totals->times, capture);
    count_add(&totals->cache_hits, header->totals.cache_hits);
    count_add(&totals->barrier_frees, process.barrier_frees);
    count_add(&totals->waited_frees, process.waited_frees);
    count_add(&totals->cache_flushes, process.cache_flushes);
    keep_largest(&totals->peak_live_bytes, header->totals.peak_live_bytes);
    keep_largest(&totals->peak_held_bytes, header->totals.peak_held_bytes);
}

static void add_usage(struct model *model, const struct capture_site *record)
{
    struct usage usage = {record->kind, record->device < 0 ? -1 : record->device, {0}};
    size_t i = 0;
    while (i < model->usage.count && (model->usage.items[i].kind != usage.kind ||
                                      model->usage.items[i].device != usage.device))
        i++;
    if (i == model->usage.count)
        PUSH(model->usage, usage);
    amount_add(&model->usage.items[i].allocated,
               (struct amount){record->allocations, record->bytes});
}

static const char *name_at(const struct capture *capture, uint32_t offset)
{
    return offset ? capture->ranges.items[capture_range_index(capture, offset)]->name : NULL;
}

static struct site *find_site(const struct merge *merge, const struct capture_site *record)
{
    struct trace trace;
    merge_trace(merge, record->stack, &trace);
    trace.key.calls = hash_text(trace.key.calls, kinds[record->kind].name);
    const char *range = name_at(merge->capture, record->range);
    const char *pool = kind_is_pooled(record->kind) ? name_at(merge->capture, record->pool) : NULL;
    if (pool)
        trace.key.calls = hash_text(trace.key.calls, pool);
    if (range)
        trace.key.calls = hash_text(trace.key.calls, range);
    if (record->kind == CAPTURE_DRIVER) /* a first launch may make the context too */
        trace.key.calls = hash_number(trace.key.calls, record->cause);

    struct site *site;
    FIND_BY_KEY(merge->model->site_table, trace.key, site);
    if (site)
        return site;
    site = allocate(1, sizeof *site);
    site->key = trace.key;
    site->kind = record->kind;
    site->cause = record->kind == CAPTURE_DRIVER ? record->cause : CAPTURE_FOR_OTHER;
    site->range = range ? printable(range) : NULL;
    site->pool = pool ? printable(pool) : NULL;
    if (pool && !model_sees_inside(merge->model, site->pool))
        PUSH(merge->model->open_pools, site->pool);
    stack_build(&site->stack, trace.locations, trace.depth, trace.truncated);
    ADD_BY_KEY(merge->model->site_table, site);
    PUSH(merge->model->sites, site);
    return site;
}

static struct amount reclaimed_leaks(const struct capture_site *record)
{
    return site_leaks_reclaimed(record)
               ? (struct amount){record->reclaimed_blocks, record->reclaimed_bytes}
               : (struct amount){0};
}

static void add_share(struct model *model, struct site *site, const struct capture_site *record)
{
    struct share share = {.process = model->processes.count - 1};
    struct process *process = &model->processes.items[share.process];
    amount_add(&share.amount, reclaimed_leaks(record));
    if (process->exited)
        amount_add(&share.amount, (struct amount){record->live_blocks, record->live_bytes});
    if (share.amount.blocks)
        PUSH(site->shares, share);
}

static void add_share_of_peak(const struct model *model, struct site *site,
                              const struct capture_site *record)
{
    if (model->peak_process != model->processes.count - 1)
        return;
    const struct process *process = &model->processes.items[model->peak_process];
    uint64_t peak = site->pool ? process->peak_pooled_bytes : process->peak_live_bytes;
    count_add(&site->bytes_at_peak,
              record->saved_for_peak == peak ? record->bytes_at_peak : record->live_bytes);
}

/* Only the program's own blocks count towards the totals. */
static void add_memory(struct model *model, const struct capture_site *record,
                       uint64_t unfreed_blocks)
{
    size_t process = model->processes.count - 1;
    amount_add(&model->processes.items[process].allocated,
               (struct amount){record->allocations, record->bytes});
    /* A running process may have updated one counter and not yet the other. */
    count_add(&model->totals.frees, count_less(record->allocations, unfreed_blocks));
    add_usage(model, record);
}

static struct site *add_site(const struct merge *merge, const struct capture_site *record)
{
    struct site *site = find_site(merge, record);
    const struct capture_header *header = merge->capture->header;
    set_add(&site->pids, header->pid);
    site->lacks_pooled |=
        !merge->model->processes.items[merge->model->processes.count - 1].peak_pooled_bytes;
    if (record->device >= 0)
        set_add(&site->devices, record->device);
    merge->model->uses_other_devices |= record->device > 0;
    amount_add(&site->allocated, (struct amount){record->allocations, record->bytes});
    if (kinds[record->kind].class == KIND_DRIVER)
        return site;

    struct amount live = {record->live_blocks, record->live_bytes}, unfreed = {0};
    keep_largest(&site->peak_live_bytes, record->peak_live_bytes);
    keep_largest(&site->peak_live_blocks, record->peak_live_blocks);
    amount_add(&site->live, live);
    count_add(&site->lifetimes, record->lifetimes);
    count_add(&site->lifetime_logs, record->lifetime_logs);
    if (kind_is_memory(record->kind))
        add_share_of_peak(merge->model, site, record);
    if (!kind_can_leak(record->kind))
        return site;

    amount_add(&unfreed, live);
    amount_add(&unfreed, reclaimed_leaks(record));
    amount_add(&site->leaked, unfreed);
    if (header->state != CAPTURE_EXITED)
        amount_add(&site->unproven, live);
    count_add(&site->reclaimed_blocks, reclaimed_leaks(record).blocks);
    add_share(merge->model, site, record);
    if (kind_is_block(record->kind))
        add_memory(merge->model, record, unfreed.blocks);
    return site;
}

struct site_rise {
    struct site *site;
    struct rise rise;
};

static int by_risen_site(const void *left, const void *right)
{
    const struct site_rise *a = left, *b = right;
    return COMPARE((uintptr_t)a->site, (uintptr_t)b->site);
}

/* Several records may stand for one site, and add up. Processes do not. */
static void add_rises(const struct merge *merge)
{
    const struct capture *capture = merge->capture;
    VECTOR(struct site_rise) all = {0};
    for (size_t i = 0; capture->header->version == 1 && i < capture->sites.count; i++)
        PUSH(all,
             (struct site_rise){merge->sites[i], rise_of_peaks(capture, capture->sites.items[i])});
    for (size_t i = 0; i < capture->floors.count; i++) {
        const struct capture_floors *floors = capture->floors.items[i];
        ptrdiff_t index = capture_site_index(capture, floors->site);
        PUSH(all, (struct site_rise){merge->sites[index],
                                     rise_of_floors(capture, floors, capture->sites.items[index])});
    }
    SORT(all, by_risen_site);
    struct rise sum = {0};
    for (size_t i = 0; i < all.count; i++) {
        struct site *site = all.items[i].site;
        if (i && site != all.items[i - 1].site)
            sum = (struct rise){0};
        if (rise_any(&all.items[i].rise))
            rise_add(&sum, &all.items[i].rise);
        if (site && amount_compare(sum.amount, site->rise.amount) > 0)
            site->rise = sum;
    }
    free(all.items);
}

static void add_kernel(struct model *model, const struct capture_kernel *record)
{
    struct kernel *kernel;
    HASH_FIND_STR(model->kernel_table, record->name, kernel);
    if (!kernel) {
        kernel = allocate(1, sizeof *kernel);
        kernel->symbol = copy(record->name);
        kernel->name = name_demangle(record->name);
        HASH_ADD_KEYPTR(hh, model->kernel_table, kernel->symbol, strlen(kernel->symbol), kernel);
        PUSH(model->kernels, kernel);
    }
    count_add(&kernel->launches, record->launches);
    count_add(&model->totals.launches, record->launches);
}

static void add_bad_free(const struct merge *merge, const struct capture_bad_free *record)
{
    struct model *model = merge->model;
    const struct site *site =
        record->site ? merge->sites[capture_site_index(merge->capture, record->site)] : NULL;
    struct trace trace;
    merge_trace(merge, record->stack, &trace);
    trace.key.calls = hash_number(trace.key.calls, (uint64_t)record->misuse << 32 | record->code);
    trace.key.calls = hash_number(trace.key.calls, site ? site->key.calls : 0);

    struct bad_free *bad;
    FIND_BY_KEY(model->bad_free_table, trace.key, bad);
    if (!bad) {
        bad = allocate(1, sizeof *bad);
        *bad = (struct bad_free){
            .key = trace.key, .misuse = record->misuse, .code = record->code, .site = site};
        stack_build(&bad->stack, trace.locations, trace.depth, trace.truncated);
        ADD_BY_KEY(model->bad_free_table, bad);
        PUSH(model->bad_frees, bad);
    }
    count_add(&bad->count, record->count);
    count_add(&model->totals.bad_frees, record->count);
}

static void add_unknown_calls(struct model *model, const struct capture *capture)
{
    for (size_t i = 0; i < capture->unknown_calls.count; i++) {
        char *name = printable(capture->unknown_calls.items[i]->name);
        if (strings_have(&model->unknown_calls, name))
            free(name);
        else
            PUSH(model->unknown_calls, name);
    }
}

static void add_holders(const struct merge *merge, struct out_of_memory *oom)
{
    const struct capture_out_of_memory *record = merge->capture->out_of_memory;
    for (size_t i = 0; i < record->holder_count; i++) {
        const struct capture_holder *from = &record->holders[i];
        struct holder holder = {.site =
                                    merge->sites[capture_site_index(merge->capture, from->site)]};
        amount_add(&holder.amount, (struct amount){from->blocks, from->bytes});
        count_add(&holder.oldest_ns, from->oldest_ns);
        count_add(&holder.youngest_ns, from->youngest_ns);
        if (holder.site && kind_is_memory(holder.site->kind) && holder.amount.blocks)
            PUSH(oom->holders, holder);
    }
}

static void add_out_of_memory(const struct merge *merge, const struct capture_out_of_memory *record)
{
    struct out_of_memory *oom = allocate(1, sizeof *oom);
    oom->kind = record->kind;
    oom->device = record->device < 0 ? -1 : record->device;
    count_add(&oom->count, record->count);
    count_add(&oom->requested, record->requested);
    count_add(&oom->at_ns, record->at_ns);
    count_add(&oom->total_bytes, record->total_bytes);
    count_add(&oom->live_bytes, record->live_bytes);
    count_add(&oom->padding_bytes, record->padding_bytes);
    count_add(&oom->cached_bytes, record->cached_bytes);
    count_add(&oom->free_bytes, record->free_bytes);
    uint64_t ours = oom->live_bytes;
    count_add(&ours, oom->padding_bytes);
    count_add(&ours, oom->cached_bytes);
    oom->other_bytes = count_less(oom->total_bytes, ours + oom->free_bytes);

    merge_stack(merge, record->stack, &oom->stack);
    add_holders(merge, oom);
    if (!kind_is_host_memory(oom->kind))
        oom->takers = takers_at_failure(merge->capture, merge->sites);

    struct model *model = merge->model;
    model->processes.items[model->processes.count - 1].out_of_memory = oom;
    count_add(&model->totals.failed_allocations, oom->count);
}

char *model_explain_stray(const struct capture *capture)
{
    static const char *const causes[CAPTURE_STATES] = {
        [CAPTURE_LOST_PRELOAD] = "it lost LD_PRELOAD",
        [CAPTURE_LOST_OUTPUT] = "it lost GPUSHIM_OUTPUT, or cannot write there",
    };
    const char *cause = causes[capture->header->state];
    if (!cause)
        return NULL;
    char *command = command_line(capture->command), *brief = printable_fit(command, 80, 40);
    char *text = compose("%s (pid %u) used the GPU unchecked: %s. Pass LD_PRELOAD and GPUSHIM_* on "
                         "to it, as with tox's pass_env",
                         brief, capture->header->pid, cause);
    free(brief);
    free(command);
    return text;
}

void model_add(struct model *model, const struct capture *capture)
{
    char *stray = model_explain_stray(capture);
    if (stray) {
        PUSH(model->incomplete_reasons, stray);
        return;
    }
    struct merge merge = {
        .model = model,
        .capture = capture,
        .modules = allocate(capture->modules.count + 1, sizeof *merge.modules),
        .named = allocate(capture->named_frames.count + 1, sizeof *merge.named),
        .sites = allocate(capture->sites.count, sizeof *merge.sites),
    };
    add_process(model, capture);
    for (size_t i = 0; i <= capture->modules.count; i++)
        merge.modules[i] = modules_get(&model->modules, i ? capture->modules.items[i - 1] : NULL,
                                       capture->header->start_ns);

    /* The library writes a record before the call, so it is empty if the call failed. */
    FOR_WITH_PROGRESS (i, capture->sites.count, "reading sites") {
        if (capture->sites.items[i]->allocations || capture->sites.items[i]->live_blocks)
            merge.sites[i] = add_site(&merge, capture->sites.items[i]);
    }
    for (size_t i = 0; i < capture->kernels.count; i++) {
        if (capture->kernels.items[i]->launches)
            add_kernel(model, capture->kernels.items[i]);
    }
    for (size_t i = 0; i < capture->bad_frees.count; i++) {
        if (capture->bad_frees.items[i]->count)
            add_bad_free(&merge, capture->bad_frees.items[i]);
    }
    add_rises(&merge);
    refused_calls_add(&merge);
    tests_add(&merge);
    add_unknown_calls(model, capture);
    timings_add(&model->timings, capture->timings.items, capture->timings.count,
                capture->timing_status,
                capture->header->state == CAPTURE_EXITED &&
                    !(capture->header->notes & CAPTURE_NOTE_SUDDEN_EXIT));
    if (capture->out_of_memory)
        add_out_of_memory(&merge, capture->out_of_memory);
    account_read(&model->processes.items[model->processes.count - 1].account, capture, merge.sites);
    hunt_add(&merge);
    free(merge.modules);
    free(merge.named);
    free(merge.sites);
}
