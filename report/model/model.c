#include "model/model.h"

#include "model/caveats.h"
#include "model/churn_growth.h"
#include "model/ranks.h"

#include <inttypes.h>
#include <stdio.h>

const char *const misuse_names[] = {
    [CAPTURE_FREED_TWICE] = "double_free",       [CAPTURE_FREED_INSIDE] = "inner_address",
    [CAPTURE_FREED_WRONGLY] = "wrong_kind",      [CAPTURE_FREED_RECLAIMED] = "after_context_end",
    [CAPTURE_FREED_UNKNOWN] = "unknown_address",
};

void count_add(uint64_t *count, uint64_t more)
{
    *count = more > INT64_MAX - *count ? INT64_MAX : *count + more;
}

uint64_t count_less(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

void amount_add(struct amount *amount, struct amount more)
{
    count_add(&amount->blocks, more.blocks);
    count_add(&amount->bytes, more.bytes);
}

struct amount amount_less(struct amount whole, struct amount part)
{
    return (struct amount){whole.blocks - part.blocks, whole.bytes - part.bytes};
}

struct amount amount_least(struct amount a, struct amount b)
{
    return (struct amount){a.blocks < b.blocks ? a.blocks : b.blocks,
                           a.bytes < b.bytes ? a.bytes : b.bytes};
}

bool amount_covers(struct amount whole, struct amount part)
{
    return whole.blocks >= part.blocks && whole.bytes >= part.bytes;
}

bool amounts_equal(struct amount a, struct amount b)
{
    return a.blocks == b.blocks && a.bytes == b.bytes;
}

static int by_calls(const void *a, const void *b)
{
    return COMPARE((*(struct site *const *)a)->key.calls, (*(struct site *const *)b)->key.calls);
}

/* Renaming a binary keeps its ids, so modules only count where two sites would share one. */
static void assign_ids(struct model *model)
{
    SORT(model->sites, by_calls);
    struct site **sites = model->sites.items;
    for (size_t i = 0; i < model->sites.count; i++) {
        uint64_t id = sites[i]->key.calls;
        if ((i && sites[i - 1]->key.calls == id) ||
            (i + 1 < model->sites.count && sites[i + 1]->key.calls == id))
            id = hash_number(id, sites[i]->key.modules);
        snprintf(sites[i]->id, sizeof sites[i]->id, "%016" PRIx64, id);
    }
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

static void add_set_apart(struct model *model, const struct site *site)
{
    for (size_t i = 0; i < model->set_apart.count; i++) {
        struct set_apart *group = &model->set_apart.items[i];
        if (group->suppression == site->suppression &&
            same_text(group->owner.name, site->owner.name) &&
            same_text(group->owner.purpose, site->owner.purpose)) {
            amount_add(&group->amount, site->suppressed);
            return;
        }
    }
    PUSH(model->set_apart, (struct set_apart){site->owner, site->suppression, site->suppressed});
}

static void add_pool(struct model *model, const char *name)
{
    for (size_t i = 0; i < model->pools.count; i++) {
        if (!strcmp(model->pools.items[i], name))
            return;
    }
    PUSH(model->pools, name);
}

static void apply_rules(struct model *model, struct site *site, const struct suppressions *rules)
{
    /* A pool hides leaks even if it gives all its memory back in the end. A pinned one holds
     * staging buffers, not arrays, and cannot be turned off. */
    struct owner owner = owner_of(&site->stack);
    if (owner.is_pool && !kind_is_host_memory(site->kind))
        add_pool(model, owner.name);
    if (!site->leaked.blocks) {
        site->leaked = site->unproven = (struct amount){0};
        return;
    }
    if (!rules->no_builtin)
        site->owner = owner;
    if (!site->owner.name)
        site->suppression = suppressions_match(rules, &site->stack);
    if (!site->owner.name && !site->suppression)
        return;
    site->suppressed = site->leaked;
    site->leaked = site->unproven = (struct amount){0};
    add_set_apart(model, site);
}

static void find_unused_rules(struct model *model, const struct suppressions *rules)
{
    for (size_t i = 0; i < rules->patterns.count; i++) {
        bool used = false;
        for (size_t j = 0; !used && j < model->set_apart.count; j++)
            used = same_text(model->set_apart.items[j].suppression, rules->patterns.items[i]);
        if (!used)
            PUSH(model->unused_rules, rules->patterns.items[i]);
    }
}

static int by_bytes(const void *left, const void *right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    int order = COMPARE(b->allocated.bytes, a->allocated.bytes);
    return order ? order : strcmp(a->id, b->id);
}

static int by_launches(const void *left, const void *right)
{
    const struct kernel *a = *(struct kernel *const *)left, *b = *(struct kernel *const *)right;
    int order = COMPARE(b->launches, a->launches);
    return order ? order : strcmp(a->name, b->name);
}

static int by_count(const void *left, const void *right)
{
    const struct bad_free *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(b->count, a->count);
    if (!order)
        order = COMPARE(a->misuse, b->misuse);
    return order ? order : COMPARE(a->key.calls, b->key.calls);
}

static int by_kind(const void *left, const void *right)
{
    const struct usage *a = left, *b = right;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->device, b->device);
}

static int by_amount(const void *left, const void *right)
{
    const struct set_apart *a = left, *b = right;
    return COMPARE(b->amount.bytes, a->amount.bytes);
}

static int by_holding(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    int order = COMPARE(b->amount.bytes, a->amount.bytes);
    return order ? order : strcmp(a->site->id, b->site->id);
}

void model_finish(struct model *model, const struct suppressions *rules)
{
    assign_ids(model);
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[i];
        apply_rules(model, site, rules);
        habits_judge(site);
        amount_add(&model->totals.allocated, site->allocated);
        amount_add(&model->totals.leaked, site->leaked);
        amount_add(&model->totals.unproven, site->unproven);
        amount_add(&model->totals.suppressed, site->suppressed);
        for (size_t j = 0; site->leaked.blocks && j < site->shares.count; j++) {
            const struct share *share = &site->shares.items[j];
            amount_add(&model->processes.items[share->process].leaked, share->amount);
        }
    }
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].shortage)
            SORT(model->processes.items[i].shortage->holders, by_holding);
    }
    ranks_find_outlier(model);
    SORT(model->sites, by_bytes);
    SORT(model->kernels, by_launches);
    SORT(model->bad_frees, by_count);
    SORT(model->usage, by_kind);
    SORT(model->set_apart, by_amount);
    timings_finish(&model->timings);
    hunt_finish(&model->hunt, rules);
    find_unused_rules(model, rules);
    for (size_t i = 0; i < rules->problems.count; i++)
        PUSH(model->notes, copy(rules->problems.items[i]));
    caveats_collect(model);
}

void model_free(struct model *model)
{
    HASH_CLEAR(hh, model->site_table);
    HASH_CLEAR(hh, model->kernel_table);
    HASH_CLEAR(hh, model->bad_free_table);
    for (size_t i = 0; i < model->processes.count; i++) {
        struct process *process = &model->processes.items[i];
        free(process->command);
        free(process->host);
        free(process->wait_reason);
        free(process->pool_reason);
        free(process->timeline.points);
        if (process->shortage) {
            free(process->shortage->stack.frames.items);
            free(process->shortage->holders.items);
            free(process->shortage);
        }
    }
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[i];
        free(site->stack.frames.items);
        free(site->range);
        free(site->devices.items);
        free(site->pids.items);
        free(site->shares.items);
        free(site);
    }
    for (size_t i = 0; i < model->kernels.count; i++) {
        free(model->kernels.items[i]->symbol);
        free(model->kernels.items[i]->name);
        free(model->kernels.items[i]);
    }
    for (size_t i = 0; i < model->bad_frees.count; i++) {
        free(model->bad_frees.items[i]->stack.frames.items);
        free(model->bad_frees.items[i]);
    }
    free(model->processes.items);
    free(model->sites.items);
    free(model->kernels.items);
    free(model->bad_frees.items);
    free(model->usage.items);
    free(model->set_apart.items);
    free(model->pools.items);
    free(model->unused_rules.items);
    strings_free(&model->incomplete_reasons);
    strings_free(&model->notes);
    timings_free(&model->timings);
    hunt_free(&model->hunt);
    modules_free(&model->modules);
}

const struct process *model_faulted_process(const struct model *model)
{
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].notes & CAPTURE_NOTE_FAULT)
            return &model->processes.items[i];
    }
    return NULL;
}
