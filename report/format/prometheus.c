/* Prometheus's text format, for a service that runs. Processes are added up and only the largest
 * sites are named, so the number of series does not grow with the program. */
#include "base/printable.h"
#include "format/writer.h"
#include "model/growth.h"

#include <inttypes.h>

enum {
    USUAL_SITES = 20,
    LABEL_WIDTH = 120,
};

struct page {
    FILE *out;
    const struct model *model;
    char *labels; /* of every series: they keep apart the files of several services */
    const char *metric;
};

/* ,name="value". The value is printable, so it has no newline. */
static char *label(const char *name, const char *value)
{
    char *cut = printable_fit(value, LABEL_WIDTH, LABEL_WIDTH / 2);
    char *escaped = allocate(2 * strlen(cut) + 1, 1), *end = escaped;
    for (const char *at = cut; *at; *end++ = *at++) {
        if (*at == '"' || *at == '\\')
            *end++ = '\\';
    }
    char *text = compose(",%s=\"%s\"", name, escaped);
    free(escaped);
    free(cut);
    return text;
}

/* The command is shell words, and the first may be in quotes. */
static char *labels_of_process(const struct process *process)
{
    bool quoted = *process->command == '\'';
    const char *start = process->command + quoted;
    char *path = must(strndup(start, strcspn(start, quoted ? "'" : " ")));
    char *program = label("program", base_name(path));
    char *text = compose("pid=\"%" PRIu32 "\"%s", process->pid, program);
    free(program);
    free(path);
    return text;
}

static void begin(struct page *page, const char *metric, const char *help)
{
    page->metric = metric;
    fprintf(page->out, "# HELP gpushim_%s %s\n# TYPE gpushim_%s %s\n", metric, help, metric,
            ends_with(metric, "_total") ? "counter" : "gauge");
}

static void sample(const struct page *page, const char *labels, uint64_t value)
{
    fprintf(page->out, "gpushim_%s{%s%s} %" PRIu64 "\n", page->metric, page->labels, labels, value);
}

static void single(struct page *page, const char *metric, const char *help, uint64_t value)
{
    begin(page, metric, help);
    sample(page, "", value);
}

/* A figure that is not known for every device is left out, so that it cannot read as a fall. */
static void print_device_memory(struct page *page)
{
    uint64_t bytes = 0, estimated = 0;
    for (size_t i = 0; i < page->model->processes.count; i++) {
        const struct process *process = &page->model->processes.items[i];
        if (!process->account.devices.count && process->peak_live_bytes)
            return;
        for (size_t j = 0; j < process->account.devices.count; j++) {
            const struct footprint *footprint = &process->account.devices.items[j];
            if (footprint->source == CAPTURE_FROM_NOWHERE)
                return;
            count_add(&bytes, footprint->last.bytes);
            estimated |= footprint->source == CAPTURE_FROM_ESTIMATE;
        }
    }
    if (!bytes)
        return;
    single(page, "device_memory_bytes", "All GPU memory, the driver's included, as in nvidia-smi.",
           bytes);
    single(page, "device_memory_estimated", "1 if that figure is an estimate, without NVML.",
           estimated);
}

static void print_totals(struct page *page)
{
    const struct model *model = page->model;
    const struct totals *totals = &model->totals;
    uint64_t held = 0, running = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        count_add(&held, model->processes.items[i].held_bytes);
        running |= !model->processes.items[i].exited;
    }
    single(page, "live_bytes", "Memory that is allocated and not freed.",
           totals->live.memory.bytes);
    single(page, "live_blocks", "The blocks that it is in.", totals->live.memory.blocks);
    single(page, "held_bytes", "Live memory, its padding and the cache.", held);
    print_device_memory(page);
    single(page, "pooled_live_bytes", "Live memory inside pools, such as PyTorch's tensors.",
           totals->live.of[CAPTURE_POOLED].bytes);
    single(page, "growth_bytes", "What the sites that keep growing have added.",
           growth_total(model));
    single(page, "allocations_total", "Allocations, without those inside pools.",
           totals->allocated.memory.blocks);
    single(page, "cache_hits_total", "Allocations that the cache served.", totals->cache_hits);
    single(page, "failed_allocations_total", "Allocations that ran out of memory.",
           totals->failed_allocations);
    /* That a process has not exited is one of the reasons, but loses nothing. */
    single(page, "incomplete", "1 if the record misses something; the text report says what.",
           model->incomplete_reasons.count > running);
    begin(page, "live_objects", "Streams, events and other objects that are not destroyed.");
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
        char *labels = label("kind", kinds[kind].name);
        if (kind_is_object(kind) && totals->allocated.of[kind].blocks)
            sample(page, labels, totals->live.of[kind].blocks);
        free(labels);
    }
}

static enum capture_kind kind_of(const struct group *group)
{
    return group->sites.items[0]->kind;
}

static struct amount live_in(const struct group *group)
{
    return kind_is_object(kind_of(group)) ? group->live_objects : group->live;
}

static bool has_live(const struct group *group)
{
    return live_in(group).blocks;
}

/* Memory by its bytes, then objects by their number. */
static int by_live(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = amount_compare(b->live, a->live);
    if (!order)
        order = COMPARE(b->live_objects.blocks, a->live_objects.blocks);
    return order ? order : groups_compare_names(a, b);
}

/* Nothing here depends on the other sites or on our directory, so a series lasts. */
static char *labels_of_site(const struct group *group)
{
    const struct site *site = group->sites.items[0];
    const struct frame *frame = stack_headline(&site->stack);
    const char *name = frame && frame->short_name ? frame->short_name : "??";
    char *text = site->fills   ? compose("%s's pool", site->fills)
                 : !frame      ? copy("(no stack)")
                 : frame->file ? compose("%s at %s:%d", name, base_name(frame->file), frame->line)
                               : compose("%s in %s", name, frame->module->name);
    char *place = label("place", text);
    char *labels =
        compose(",kind=\"%s\",site=\"%s\"%s", kinds[site->kind].name, group->name, place);
    free(place);
    free(text);
    return labels;
}

struct row {
    char *labels;
    struct amount live;
};
typedef VECTOR(struct row) rows;

/* Up to `most` sites of memory and as many of objects, then the rest of each kind as one. */
static rows choose_sites(const struct model *model, uint64_t most)
{
    group_list groups = groups_gather(model, &grouping_site);
    groups_keep(&groups, has_live);
    SORT(groups, by_live);
    rows list = {0};
    struct stock rest = {0};
    uint64_t seen[2] = {0};
    for (size_t i = 0; i < groups.count; i++) {
        const struct group *group = &groups.items[i];
        if (seen[kind_is_object(kind_of(group))]++ < most)
            PUSH(list, (struct row){labels_of_site(group), live_in(group)});
        else
            stock_add(&rest, kind_of(group), live_in(group));
    }
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++) {
        if (rest.of[kind].blocks)
            PUSH(list, (struct row){compose(",kind=\"%s\",site=\"other\",place=\"other sites\"",
                                            kinds[kind].name),
                                    rest.of[kind]});
    }
    groups_free(&groups);
    return list;
}

static void write_prometheus(FILE *out, const struct model *model, const struct view *view)
{
    struct page page = {.out = out, .model = model};
    page.labels = model->processes.count ? labels_of_process(model->processes.items) : copy("");
    single(&page, "processes", "Processes that use CUDA, which the other figures add up.",
           model->processes.count);
    rows sites = choose_sites(model, view->top ? view->top : USUAL_SITES);
    if (model->processes.count) {
        print_totals(&page);
        begin(&page, "site_live_bytes", "Live memory of the largest sites.");
        for (size_t i = 0; i < sites.count; i++)
            sample(&page, sites.items[i].labels, sites.items[i].live.bytes);
        begin(&page, "site_live_blocks", "Live blocks or objects of the largest sites.");
        for (size_t i = 0; i < sites.count; i++)
            sample(&page, sites.items[i].labels, sites.items[i].live.blocks);
    }
    for (size_t i = 0; i < sites.count; i++)
        free(sites.items[i].labels);
    free(sites.items);
    free(page.labels);
}

const struct format format_prometheus = {"prometheus", ".prom", write_prometheus};
