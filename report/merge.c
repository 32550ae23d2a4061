/* Adds a capture to the model. */
#include "model.h"

#include "names.h"
#include "printable.h"

#include <stdio.h>

/* A stack's key is a hash already. */
#define FIND_BY_KEY(table, key, found) \
    HASH_FIND_BYHASHVALUE(hh, table, &(key), sizeof(key), (unsigned)(key).calls, found)
#define ADD_BY_KEY(table, item) \
    HASH_ADD_BYHASHVALUE(hh, table, key, sizeof(item)->key, (unsigned)(item)->key.calls, item)

struct merge {
    struct model *model;
    const struct capture *capture;
    struct module **modules; /* by the capture's numbers */
    struct site **sites;     /* by the capture's indices */
};

/* A recorded stack, looked up. */
struct trace {
    struct stack_key key;
    const struct location *locations[CAPTURE_MAX_FRAMES];
    size_t depth;
    bool truncated;
};

static void keep_largest(uint64_t *peak, uint64_t other)
{
    if (other > *peak)
        *peak = other < INT64_MAX ? other : INT64_MAX;
}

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
    return line;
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
        .waits = header->wait == CAPTURE_WAIT_HOST,
        .exit_status = header->exit_status,
        .gaps = header->gaps,
        .notes = header->notes,
        .driver_version = header->driver_version,
        .fault_code = header->fault_code,
        .init_code = header->init_code,
    };
    count_add(&process.barrier_frees, header->totals.barrier_frees);
    count_add(&process.waited_frees, header->totals.waited_frees);
    count_add(&process.cache_flushes, header->totals.cache_flushes);
    count_add(&process.peak_live_bytes, header->totals.peak_live_bytes);
    PUSH(model->processes, process);

    struct totals *totals = &model->totals;
    count_add(&totals->cache_hits, header->totals.cache_hits);
    count_add(&totals->barrier_frees, process.barrier_frees);
    count_add(&totals->waited_frees, process.waited_frees);
    count_add(&totals->cache_flushes, process.cache_flushes);
    keep_largest(&totals->peak_live_bytes, header->totals.peak_live_bytes);
    keep_largest(&totals->peak_held_bytes, header->totals.peak_held_bytes);
}

static void look_up(const struct merge *merge, uint32_t offset, struct trace *trace)
{
    trace->key = (struct stack_key){0};
    trace->depth = trace->truncated = 0;
    if (!offset)
        return;
    const struct capture *capture = merge->capture;
    const struct capture_stack *stack = capture->stacks.items[capture_stack_index(capture, offset)];
    trace->truncated = stack->truncated;
    for (; trace->depth < stack->depth; trace->depth++) {
        uint64_t frame = stack->frames[trace->depth];
        struct module *module = merge->modules[CAPTURE_FRAME_MODULE(frame)];
        const struct location *location = module_locate(module, CAPTURE_FRAME_OFFSET(frame));
        trace->locations[trace->depth] = location;
        if (!location->identity)
            continue;
        trace->key.calls = hash_number(trace->key.calls, location->identity);
        trace->key.modules = hash_number(trace->key.modules, module->name_hash);
    }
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

static struct site *find_site(const struct merge *merge, const struct capture_site *record)
{
    struct trace trace;
    look_up(merge, record->stack, &trace);
    trace.key.calls = hash_text(trace.key.calls, kind_names[record->kind]);

    struct site *site;
    FIND_BY_KEY(merge->model->site_table, trace.key, site);
    if (site)
        return site;
    site = allocate(1, sizeof *site);
    site->key = trace.key;
    site->kind = record->kind;
    stack_build(&site->stack, trace.locations, trace.depth, trace.truncated);
    ADD_BY_KEY(merge->model->site_table, site);
    PUSH(merge->model->sites, site);
    return site;
}

static void add_share(struct model *model, struct site *site, const struct capture_site *record)
{
    struct share share = {.process = model->processes.count - 1};
    struct process *process = &model->processes.items[share.process];
    amount_add(&process->allocated, (struct amount){record->allocations, record->bytes});
    amount_add(&share.amount, (struct amount){record->reclaimed_blocks, record->reclaimed_bytes});
    if (process->exited)
        amount_add(&share.amount, (struct amount){record->live_blocks, record->live_bytes});
    if (share.amount.blocks)
        PUSH(site->shares, share);
}

static struct site *add_site(const struct merge *merge, const struct capture_site *record)
{
    struct site *site = find_site(merge, record);
    const struct capture_header *header = merge->capture->header;
    set_add(&site->pids, header->pid);
    if (record->device >= 0)
        set_add(&site->devices, record->device);

    struct amount live = {record->live_blocks, record->live_bytes}, unfreed = {0};
    amount_add(&unfreed, live);
    amount_add(&unfreed, (struct amount){record->reclaimed_blocks, record->reclaimed_bytes});
    amount_add(&site->allocated, (struct amount){record->allocations, record->bytes});
    amount_add(&site->leaked, unfreed);
    if (header->state != CAPTURE_EXITED)
        amount_add(&site->unproven, live);
    count_add(&site->reclaimed_blocks, record->reclaimed_blocks);
    keep_largest(&site->peak_live_bytes, record->peak_live_bytes);
    add_share(merge->model, site, record);
    /* A live file's counters may be a step apart. */
    if (record->allocations > unfreed.blocks)
        count_add(&merge->model->totals.frees, record->allocations - unfreed.blocks);
    add_usage(merge->model, record);
    return site;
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
    look_up(merge, record->stack, &trace);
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

void model_add(struct model *model, const struct capture *capture)
{
    struct merge merge = {
        .model = model,
        .capture = capture,
        .modules = allocate(capture->modules.count + 1, sizeof *merge.modules),
        .sites = allocate(capture->sites.count, sizeof *merge.sites),
    };
    add_process(model, capture);
    for (size_t i = 0; i <= capture->modules.count; i++)
        merge.modules[i] = modules_get(&model->modules, i ? capture->modules.items[i - 1] : NULL,
                                       capture->header->start_ns);

    /* A record is written before the call that it is for, which may then fail. */
    for (size_t i = 0; i < capture->sites.count; i++) {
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
    free(merge.modules);
    free(merge.sites);
}
