#include "format/json/parts.h"

#include "format/json/stack.h"
#include "model/ranks.h"
#include "wording/growth_words.h"
#include "wording/speed_words.h"
#include "wording/verdict.h"

enum {
    FORMAT_VERSION = 1
};

static json_t *number_json(const int64_t *number)
{
    return json_integer(*number);
}

static json_t *costs_json(const struct times *times)
{
    json_t *list = json_array();
    for (unsigned cost = 0; cost < CAPTURE_COSTS; cost++) {
        if (!times->costs[cost].calls)
            continue;
        json_t *object = json_object();
        put_text(object, "cause", words_cost_name(cost));
        put_number(object, "calls", times->costs[cost].calls);
        put_number(object, "ns", times->costs[cost].ns);
        append(list, object);
    }
    return list;
}

static json_t *advice_json(struct typesetter *ts)
{
    json_t *list = json_array();
    for (unsigned cost = 0; cost < CAPTURE_COSTS; cost++) {
        const char *advice = words_advice(ts, cost);
        if (advice)
            append(list, json_string(advice));
    }
    return list;
}

static void put_times(json_t *object, uint64_t duration_ns, const struct times *times)
{
    put_number(object, "duration_ns", duration_ns);
    put_number(object, "allocating_ns", times->allocating_ns);
    put_number(object, "freeing_ns", times->freeing_ns);
    put_number(object, "waiting_ns", times->waiting_ns);
    put_number(object, "unsplit_frees", times->unsplit_frees);
    put(object, "costs", costs_json(times));
    put_number(object, "staged_uploads", times->uploads.time.calls);
    put_number(object, "staged_upload_bytes", times->uploads.bytes);
    put_number(object, "staged_upload_ns", times->uploads.time.ns);
    put_number(object, "staged_downloads", times->downloads.time.calls);
    put_number(object, "staged_download_bytes", times->downloads.bytes);
    put_number(object, "staged_download_ns", times->downloads.time.ns);
}

static json_t *timeline_json(const struct timeline *timeline)
{
    if (!timeline->count)
        return json_null();
    json_t *object = json_object(), *live = json_array(), *held = json_array();
    for (size_t i = 0; i < timeline->count; i++) {
        append(live, json_integer((json_int_t)timeline->points[i].live_bytes));
        append(held, json_integer((json_int_t)timeline->points[i].held_bytes));
    }
    put_number(object, "step_ns", timeline->step_ns);
    put(object, "live_bytes", live);
    put(object, "held_bytes", held);
    return object;
}

static json_t *holder_json(const struct holder *holder)
{
    json_t *object = json_object();
    put_text(object, "site", holder->site->id);
    put_number(object, "blocks", holder->amount.blocks);
    put_number(object, "bytes", holder->amount.bytes);
    put_number(object, "oldest_ns", holder->oldest_ns);
    put_number(object, "youngest_ns", holder->youngest_ns);
    return object;
}

static json_t *pool_use_json(const struct pool_use *pool)
{
    json_t *object = json_object();
    put_text(object, "name", pool->name);
    put_known(object, "bytes", pool->bytes, (json_int_t)pool->bytes);
    put_number(object, "used_bytes", pool->used_bytes);
    return object;
}

static json_t *taker_json(const struct taker *taker)
{
    json_t *object = json_object();
    put_text(object, "site", taker->site->id);
    put_number(object, "count", taker->amount.blocks);
    put_number(object, "bytes", taker->amount.bytes);
    return object;
}

static json_t *footprint_json(const struct footprint *footprint)
{
    static const char *const sources[] = {
        [CAPTURE_FROM_NVML] = "nvml", [CAPTURE_FROM_ESTIMATE] = "estimate"};
    json_t *object = json_object();
    bool known = footprint->source != CAPTURE_FROM_NOWHERE;
    put_number(object, "device", footprint->device);
    put_text(object, "source", sources[footprint->source]);
    put_known(object, "peak_bytes", known, (json_int_t)footprint->peak.bytes);
    put_known(object, "held_bytes_at_peak", known, (json_int_t)footprint->peak.held_bytes);
    put_known(object, "last_bytes", known, (json_int_t)footprint->last.bytes);
    put_known(object, "last_held_bytes", known, (json_int_t)footprint->last.held_bytes);
    return object;
}

static json_t *account_json(const struct account *account)
{
    json_t *object = json_object();
    put(object, "devices", MAP(account->devices, footprint_json));
    put(object, "driver_took", MAP(account->takers, taker_json));
    put_known(object, "unexplained_bytes", account->bytes, (json_int_t)account->unexplained_bytes);
    return object;
}

static json_t *out_of_memory_json(const struct out_of_memory *oom)
{
    if (!oom)
        return json_null();
    json_t *object = json_object();
    bool told = oom->total_bytes;
    put_number(object, "count", oom->count);
    put_number(object, "at_ns", oom->at_ns);
    put_known(object, "requested_bytes", oom->requested, (json_int_t)oom->requested);
    put_text(object, "kind", kinds[oom->kind].name);
    put_known(object, "device", oom->device >= 0, oom->device);
    put_known(object, "total_bytes", told, (json_int_t)oom->total_bytes);
    put_number(object, "live_bytes", oom->live_bytes);
    put_number(object, "padding_bytes", oom->padding_bytes);
    put_number(object, "cached_bytes", oom->cached_bytes);
    put_known(object, "other_bytes", told, (json_int_t)oom->other_bytes);
    put_known(object, "free_bytes", told, (json_int_t)oom->free_bytes);
    put(object, "holders", MAP(oom->holders, holder_json));
    put(object, "pools", MAP(oom->pools, pool_use_json));
    put(object, "driver_took", MAP(oom->takers, taker_json));
    put_stack(object, &oom->stack);
    return object;
}

json_t *process_json(const struct process *process)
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
    put_number(object, "peak_pooled_bytes", process->peak_pooled_bytes);
    put_number(object, "leaked_blocks", process->leaked.blocks);
    put_number(object, "leaked_bytes", process->leaked.bytes);
    put_known(object, "leaked_objects", process->tracks_objects,
              (json_int_t)process->leaked_objects);
    put(object, "footprint", account_json(&process->account));
    put_times(object, process->duration_ns, &process->times);
    put(object, "timeline", timeline_json(&process->timeline));
    put(object, "out_of_memory", out_of_memory_json(process->out_of_memory));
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
    put_number(object, "allocations", totals->allocated.memory.blocks);
    put_number(object, "bytes", totals->allocated.memory.bytes);
    put_number(object, "frees", totals->frees);
    put_number(object, "cache_hits", totals->cache_hits);
    put_number(object, "launches", totals->launches);
    put_number(object, "live_bytes", totals->live.memory.bytes);
    put_number(object, "live_blocks", totals->live.memory.blocks);
    put_number(object, "peak_live_bytes", totals->peak_live_bytes);
    put_number(object, "peak_held_bytes", totals->peak_held_bytes);
    put_unfreed(object, totals->leaked.memory, totals->unproven.memory, totals->suppressed.memory);
    put_number(object, "objects", totals->allocated.objects.blocks);
    put_number(object, "live_objects", totals->live.objects.blocks);
    put_number(object, "leaked_objects", totals->leaked.objects.blocks);
    put_number(object, "leaked_object_bytes", totals->leaked.objects.bytes);
    put_number(object, "unproven_objects", totals->unproven.objects.blocks);
    put_number(object, "suppressed_objects", totals->suppressed.objects.blocks);
    put_number(object, "failed_allocations", totals->failed_allocations);
    put_times(object, totals->duration_ns, &totals->times);
    return object;
}

static json_t *usage_json(const struct usage *usage)
{
    json_t *object = json_object();
    put_text(object, "kind", kinds[usage->kind].name);
    put_known(object, "device", usage->device >= 0, usage->device);
    put_number(object, "allocations", usage->allocated.blocks);
    put_number(object, "bytes", usage->allocated.bytes);
    return object;
}

static json_t *refusal_json(const struct refusal *refusal)
{
    json_t *object = json_object();
    put_number(object, "code", refusal->code);
    put_number(object, "blocks", refusal->amount.blocks);
    put_number(object, "bytes", refusal->amount.bytes);
    put(object, "in_doubt", json_boolean(refusal->in_doubt));
    put_stack(object, &refusal->stack);
    return object;
}

json_t *site_json(const struct site *site)
{
    json_t *object = json_object();
    put_text(object, "id", site->id);
    put_text(object, "kind", kinds[site->kind].name);
    put_text(object, "cause", site->kind == CAPTURE_DRIVER ? cause_names[site->cause] : NULL);
    put_text(object, "pool", site->pool);
    put_text(object, "fills_pool", site->fills);
    put_text(object, "range", site->range);
    put(object, "devices", MAP(site->devices, number_json));
    put(object, "pids", MAP(site->pids, number_json));
    put_number(object, "allocations", site->allocated.blocks);
    put_number(object, "bytes", site->allocated.bytes);
    put_number(object, "live_bytes", site->live.bytes);
    put_number(object, "live_blocks", site->live.blocks);
    put_number(object, "peak_live_bytes", site->peak_live_bytes);
    put_number(object, "peak_live_blocks", site->peak_live_blocks);
    put_number(object, "bytes_at_peak", site->bytes_at_peak);
    put_number(object, "typical_bytes", site->typical_bytes);
    put_known(object, "typical_lifetime_ns", site->lifetimes,
              (json_int_t)site->typical_lifetime_ns);
    put(object, "churns", json_boolean(site->churns));
    put(object, "grows", json_boolean(site->grows));
    put_unfreed(object, site->leaked, site->unproven, site->suppressed);
    put_number(object, "reclaimed_blocks", site->reclaimed_blocks);
    put_number(object, "in_doubt_blocks", site->in_doubt.blocks);
    put_number(object, "in_doubt_bytes", site->in_doubt.bytes);
    put(object, "refused_calls", MAP(site->refusals, refusal_json));
    put_text(object, "owner", site->owner.name);
    put_text(object, "suppression", site->suppression);
    return object;
}

static json_t *site_id_json(struct site *const *item)
{
    return json_string((*item)->id);
}

json_t *growth_json(struct typesetter *ts, const struct growth *growth)
{
    const struct rise *rise = &growth->rise;
    json_t *object = json_object();
    put_text(object, "kind", kinds[growth->kind].name);
    put_text(object, "pool", growth->pool);
    put_text(object, "message", words_growth_in_full(ts, growth));
    put_number(object, "bytes", rise->amount.bytes);
    put_number(object, "blocks", rise->amount.blocks);
    put_known(object, "steps", rise->steps, (json_int_t)rise->steps);
    put_known(object, "duration_ns", rise->ns, (json_int_t)rise->ns);
    put(object, "sites", MAP(growth->sites, site_id_json));
    put_stack(object, &growth->stack);
    return object;
}

json_t *group_json(const struct group *group)
{
    json_t *object = json_object();
    put_text(object, "name", group->name);
    put_number(object, "bytes_at_peak", group->bytes_at_peak);
    put_number(object, "allocations", group->allocated.blocks);
    put_number(object, "bytes", group->allocated.bytes);
    put_number(object, "leaked_blocks", group->leaked.blocks);
    put_number(object, "leaked_bytes", group->leaked.bytes);
    put_number(object, "unproven_blocks", group->unproven.blocks);
    put_number(object, "unproven_bytes", group->unproven.bytes);
    put_number(object, "objects", group->objects);
    put_number(object, "leaked_objects", group->leaked_objects);
    put_number(object, "unproven_objects", group->unproven_objects);
    put(object, "sites", MAP(group->sites, site_id_json));
    return object;
}

static json_t *kept_json(const struct kept *kept)
{
    json_t *object = json_object();
    put_text(object, "site", kept->site->id);
    put_number(object, "blocks", kept->amount.blocks);
    put_number(object, "bytes", kept->amount.bytes);
    put_text(object, "held_by", kept->holder);
    return object;
}

json_t *test_json(const struct leaky_test *test)
{
    json_t *object = json_object(), *sites = json_array(), *kept = json_array();
    for (size_t i = 0; i < test->count; i++) {
        append(sites, site_id_json(&test->kept[i].site));
        append(kept, kept_json(&test->kept[i]));
    }
    put_text(object, "name", test->kept->test);
    put_number(object, "kept_blocks", test->amount.blocks);
    put_number(object, "kept_bytes", test->amount.bytes);
    put(object, "sites", sites);
    put(object, "kept", kept);
    return object;
}

json_t *kernel_json(const struct kernel *kernel)
{
    json_t *object = json_object();
    put_text(object, "name", kernel->name);
    put_number(object, "launches", kernel->launches);
    return object;
}

json_t *bad_free_json(const struct bad_free *bad)
{
    json_t *object = json_object();
    put_text(object, "misuse", misuse_names[bad->misuse]);
    put_number(object, "code", bad->code);
    put_number(object, "count", bad->count);
    put_text(object, "site", bad->site ? bad->site->id : NULL);
    return object;
}

static json_t *rule_json(const char *pattern, const struct stock *hidden)
{
    json_t *object = json_object();
    put_text(object, "pattern", pattern);
    put_number(object, "blocks", hidden->memory.blocks);
    put_number(object, "bytes", hidden->memory.bytes);
    put_number(object, "objects", hidden->objects.blocks);
    return object;
}

json_t *rules_json(const struct model *model)
{
    json_t *list = json_array();
    for (size_t i = 0; i < model->exemptions.count; i++) {
        const struct exemption *group = &model->exemptions.items[i];
        if (group->suppression)
            append(list, rule_json(group->suppression, &group->stock));
    }
    for (size_t i = 0; i < model->unused_rules.count; i++)
        append(list, rule_json(model->unused_rules.items[i], &(struct stock){0}));
    return list;
}

json_t *finding_json(struct typesetter *ts, const struct finding *finding)
{
    json_t *object = json_object(), *sites = json_array();
    put_text(object, "type", finding_names[finding->type]);
    size_t mark = typeset_mark(ts);
    put_text(object, "message", verdict_on_finding(ts, finding));
    typeset_forget(ts, mark);
    put(object, "in_baseline", json_boolean(finding->excused));
    put(object, "counted", json_boolean(!finding->uncounted));
    for (size_t i = 0; finding->tally && i < finding->tally->sites.count; i++)
        append(sites, json_string(finding->tally->sites.items[i]->id));
    for (size_t i = 0; finding->growth && i < finding->growth->sites.count; i++)
        append(sites, site_id_json(&finding->growth->sites.items[i]));
    if (finding->bug && finding->bug->site)
        append(sites, json_string(finding->bug->site->id));
    put(object, "sites", sites);
    return object;
}

json_t *overview_json(struct typesetter *ts)
{
    const struct model *model = ts->model;
    json_t *root = json_object();
    put_number(root, "version", FORMAT_VERSION);
    put(root, "complete", json_boolean(!model->incomplete_reasons.count));
    put_strings(root, "incomplete_reasons", &model->incomplete_reasons);
    put_strings(root, "notes", &model->notes);
    put_known(root, "peak_process", model->processes.count, (json_int_t)model->peak_process);
    put(root, "outlier", outlier_json(&model->outlier));
    put(root, "totals", totals_json(&model->totals));
    put(root, "kinds", MAP(model->usage, usage_json));
    put_number(root, "tests_seen", model->tests.seen);
    put(root, "advice", advice_json(ts));
    return root;
}
