#include "baseline.h"
#include "verdict.h"

enum {
    FORMAT_VERSION = 1
};

static json_t *number_json(const int64_t *number)
{
    return json_integer(*number);
}

static json_t *process_json(const struct process *process)
{
    json_t *object = json_object();
    put_number(object, "pid", process->pid);
    put_text(object, "command", process->command);
    put_text(object, "host", process->host);
    put_known(object, "rank", process->rank >= 0, process->rank);
    put_known(object, "exit_status", process->exited, process->exit_status);
    put_number(object, "driver_version", process->driver_version);
    put_text(object, "wait", process->waits ? "wait" : "barrier");
    put_text(object, "wait_reason", process->wait_reason);
    put_text(object, "pool_reason", process->pool_reason);
    put_number(object, "barrier_frees", process->barrier_frees);
    put_number(object, "waited_frees", process->waited_frees);
    put_number(object, "cache_flushes", process->cache_flushes);
    put_number(object, "allocations", process->allocated.blocks);
    put_number(object, "bytes", process->allocated.bytes);
    put_number(object, "peak_live_bytes", process->peak_live_bytes);
    put_number(object, "leaked_blocks", process->leaked.blocks);
    put_number(object, "leaked_bytes", process->leaked.bytes);
    return object;
}

static json_t *outlier_json(const struct outlier *outlier)
{
    if (!outlier->process)
        return json_null();
    json_t *object = json_object();
    put_number(object, "rank", outlier->process->rank);
    put_text(object, "measure", measure_names[outlier->measure]);
    put_number(object, "value", outlier->value);
    put_number(object, "median", outlier->median);
    return object;
}

static void put_unfreed(json_t *object, struct amount leaked, struct amount unproven,
                        struct amount suppressed)
{
    put_number(object, "leaked_blocks", leaked.blocks);
    put_number(object, "leaked_bytes", leaked.bytes);
    put_number(object, "unproven_blocks", unproven.blocks);
    put_number(object, "unproven_bytes", unproven.bytes);
    put_number(object, "suppressed_blocks", suppressed.blocks);
    put_number(object, "suppressed_bytes", suppressed.bytes);
}

static json_t *totals_json(const struct totals *totals)
{
    json_t *object = json_object();
    put_number(object, "allocations", totals->allocated.blocks);
    put_number(object, "bytes", totals->allocated.bytes);
    put_number(object, "frees", totals->frees);
    put_number(object, "cache_hits", totals->cache_hits);
    put_number(object, "launches", totals->launches);
    put_number(object, "peak_live_bytes", totals->peak_live_bytes);
    put_number(object, "peak_held_bytes", totals->peak_held_bytes);
    put_unfreed(object, totals->leaked, totals->unproven, totals->suppressed);
    return object;
}

static json_t *usage_json(const struct usage *usage)
{
    json_t *object = json_object();
    put_text(object, "kind", kind_names[usage->kind]);
    put_known(object, "device", usage->device >= 0, usage->device);
    put_number(object, "allocations", usage->allocated.blocks);
    put_number(object, "bytes", usage->allocated.bytes);
    return object;
}

static json_t *frame_json(const struct frame *const *item)
{
    const struct frame *frame = *item;
    json_t *object = json_object();
    put_text(object, "function", frame->function);
    put_text(object, "file", frame->file);
    put_known(object, "line", frame->file, frame->line);
    put_text(object, "module", *frame->module->path ? frame->module->path : NULL);
    put_number(object, "offset", frame->offset);
    put(object, "inlined", json_boolean(frame->inlined));
    return object;
}

static void put_stack(json_t *object, const struct stack *stack)
{
    put_known(object, "headline", stack->frames.count, (json_int_t)stack->headline);
    put(object, "truncated", json_boolean(stack->truncated));
    put(object, "frames", MAP(stack->frames, frame_json));
}

/* So that a report can serve as a baseline, and as one side of a diff. */
static void put_origin(json_t *object, const struct stack *stack)
{
    struct tally tally = tally_of_stack("", stack);
    baseline_put_origin(object, &tally);
    tally_free(&tally);
}

static json_t *site_json(struct site *const *item)
{
    const struct site *site = *item;
    json_t *object = json_object();
    put_text(object, "id", site->id);
    put_text(object, "kind", kind_names[site->kind]);
    put(object, "devices", MAP(site->devices, number_json));
    put(object, "pids", MAP(site->pids, number_json));
    put_number(object, "allocations", site->allocated.blocks);
    put_number(object, "bytes", site->allocated.bytes);
    put_number(object, "peak_live_bytes", site->peak_live_bytes);
    put_unfreed(object, site->leaked, site->unproven, site->suppressed);
    put_number(object, "reclaimed_blocks", site->reclaimed_blocks);
    put_text(object, "owner", site->owner.name);
    put_text(object, "suppression", site->suppression);
    put_origin(object, &site->stack);
    put_stack(object, &site->stack);
    return object;
}

static json_t *kernel_json(struct kernel *const *item)
{
    json_t *object = json_object();
    put_text(object, "name", (*item)->name);
    put_number(object, "launches", (*item)->launches);
    return object;
}

static json_t *bad_free_json(struct bad_free *const *item)
{
    const struct bad_free *bad = *item;
    json_t *object = json_object();
    put_text(object, "misuse", misuse_names[bad->misuse]);
    put_number(object, "code", bad->code);
    put_number(object, "count", bad->count);
    put_text(object, "site", bad->site ? bad->site->id : NULL);
    put_origin(object, &bad->stack);
    put_stack(object, &bad->stack);
    return object;
}

static json_t *rule_json(const char *pattern, struct amount hidden)
{
    json_t *object = json_object();
    put_text(object, "pattern", pattern);
    put_number(object, "blocks", hidden.blocks);
    put_number(object, "bytes", hidden.bytes);
    return object;
}

static json_t *rules_json(const struct model *model)
{
    json_t *list = json_array();
    for (size_t i = 0; i < model->set_apart.count; i++) {
        const struct set_apart *group = &model->set_apart.items[i];
        if (group->suppression)
            append(list, rule_json(group->suppression, group->amount));
    }
    for (size_t i = 0; i < model->unused_rules.count; i++)
        append(list, rule_json(model->unused_rules.items[i], (struct amount){0}));
    return list;
}

static json_t *finding_json(struct page *page, const struct finding *finding)
{
    json_t *object = json_object(), *sites = json_array();
    put_text(object, "type", finding_names[finding->type]);
    put_text(object, "message", verdict_on_finding(page, finding));
    put(object, "in_baseline", json_boolean(finding->excused));
    for (size_t i = 0; finding->tally && i < finding->tally->sites.count; i++)
        append(sites, json_string(finding->tally->sites.items[i]->id));
    put(object, "sites", sites);
    return object;
}

static json_t *gate_json(const struct model *model, const struct view *view)
{
    struct page page;
    const char *colour;
    page_open(&page, NULL, model, view);
    json_t *object = json_object(), *findings = json_array();
    put(object, "passed", json_boolean(!view->gate->status && !view->gate->command_status));
    put_text(object, "verdict", verdict_line(&page, &colour));
    for (size_t i = 0; i < view->gate->findings.count; i++)
        append(findings, finding_json(&page, &view->gate->findings.items[i]));
    put(object, "findings", findings);
    page_close(&page);
    return object;
}

static void write_json(FILE *out, const struct model *model, const struct view *view)
{
    json_t *root = json_object();
    put_number(root, "version", FORMAT_VERSION);
    put(root, "complete", json_boolean(!model->incomplete_reasons.count));
    put_strings(root, "incomplete_reasons", &model->incomplete_reasons);
    put_strings(root, "notes", &model->notes);
    put(root, "processes", MAP(model->processes, process_json));
    put(root, "outlier", outlier_json(&model->outlier));
    put(root, "totals", totals_json(&model->totals));
    put(root, "kinds", MAP(model->usage, usage_json));
    put(root, "sites", MAP(model->sites, site_json));
    put(root, "kernels", MAP(model->kernels, kernel_json));
    put(root, "bad_frees", MAP(model->bad_frees, bad_free_json));
    put(root, "suppressions", rules_json(model));
    if (view->gate)
        put(root, "gate", gate_json(model, view));
    emit(out, root);
}

const struct format format_json = {"json", ".json", write_json};
