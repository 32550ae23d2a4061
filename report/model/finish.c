#include "model/finish.h"

#include "base/progress.h"
#include "model/caveats.h"
#include "model/churn.h"
#include "model/growth.h"
#include "model/holders.h"
#include "model/hunt_merge.h"
#include "model/ranks.h"
#include "model/tests_merge.h"

#include <inttypes.h>
#include <stdio.h>

static int by_calls(const void *a, const void *b)
{
    return COMPARE((*(struct site *const *)a)->key.calls, (*(struct site *const *)b)->key.calls);
}

/* Ids should survive renaming a binary, so module names are hashed in only where two ids would be
 * equal. */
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

static void assign_look(struct site *site)
{
    const struct frame *callee = stack_callee(&site->stack);
    uint64_t hash =
        hash_text(stack_hash_places(site->kind, &site->stack), site->range ? site->range : "");
    hash =
        hash_text(hash_text(hash, callee ? callee->short_name : ""), site->pool ? site->pool : "");
    if (site->fills)
        hash = hash_text(site->kind, site->fills);
    for (size_t i = 0; i < site->devices.count; i++)
        hash = hash_number(hash, site->devices.items[i]);
    snprintf(site->look, sizeof site->look, "%016" PRIx64, hash);
}

static void assign_line(struct site *site)
{
    const struct frame *frame = stack_headline(&site->stack);
    site->line = frame && frame->file ? compose("%s:%d", frame->file, frame->line) : NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

static void add_exemption(struct model *model, const struct site *site)
{
    for (size_t i = 0; i < model->exemptions.count; i++) {
        struct exemption *group = &model->exemptions.items[i];
        if (group->suppression == site->suppression &&
            same_text(group->owner.name, site->owner.name) &&
            same_text(group->owner.purpose, site->owner.purpose)) {
            stock_add(&group->stock, site->kind, site->suppressed);
            return;
        }
    }
    struct exemption group = {.owner = site->owner, .suppression = site->suppression};
    stock_add(&group.stock, site->kind, site->suppressed);
    PUSH(model->exemptions, group);
}

static void add_pool(struct model *model, const char *name)
{
    for (size_t i = 0; i < model->pools.count; i++) {
        if (!strcmp(model->pools.items[i], name))
            return;
    }
    PUSH(model->pools, name);
}

/* Numba's queue holds 10 items a device, and none under --no-framework-pools. More are a leak. */
static bool fits_numba_queue(const struct model *model, const struct site *site)
{
    uint64_t room = 10 * (site->devices.count ? site->devices.count : 1);
    for (size_t i = 0; i < site->shares.count; i++) {
        const struct share *share = &site->shares.items[i];
        if (share->amount.blocks > room ||
            model->processes.items[share->process].notes & CAPTURE_NOTE_POOLS_OFF)
            return false;
    }
    return true;
}

/* A library's own state and a handle that the program forgot differ only in functions' names. */
static void doubt_without_names(struct model *model, struct site *site)
{
    const struct module *module = builtin_rules_missing_module(&site->stack);
    if (!module)
        return;
    site->unproven = site->leaked;
    site->shares.count = 0;
    char *reason = compose("what %s keeps for itself cannot be told from a leak without that "
                           "binary: give --search-path DIR",
                           module->name);
    if (strings_have(&model->incomplete_reasons, reason))
        free(reason);
    else
        PUSH(model->incomplete_reasons, reason);
}

static void apply_rules(struct model *model, struct site *site, const struct suppressions *rules)
{
    /* A pool hides leaks even if it gives all its memory back in the end. A pinned pool holds
     * staging buffers, not arrays, and cannot be turned off. */
    struct owner owner = builtin_rules_owner(&site->stack, site->kind);
    if (owner.is_pool && kind_is_block(site->kind) && !kind_is_host_memory(site->kind)) {
        site->fills = rules->no_builtin ? NULL : owner.name;
        if (site->lacks_pooled || !model_sees_inside(model, owner.name))
            add_pool(model, owner.name);
    }
    if (!site->leaked.blocks) {
        site->leaked = site->unproven = site->in_doubt = (struct amount){0};
        return;
    }
    if (!rules->no_builtin && (!same_text(owner.name, "Numba") || fits_numba_queue(model, site)))
        site->owner = owner;
    if (!site->owner.name)
        site->suppression = suppressions_match(rules, &site->stack);
    if (!site->owner.name && !site->suppression) {
        if (!rules->no_builtin)
            doubt_without_names(model, site);
        return;
    }
    site->suppressed = site->leaked;
    site->leaked = site->unproven = site->in_doubt = (struct amount){0};
    add_exemption(model, site);
}

static void find_unused_rules(struct model *model, const struct suppressions *rules)
{
    for (size_t i = 0; i < rules->patterns.count; i++) {
        bool used = false;
        for (size_t j = 0; !used && j < model->exemptions.count; j++)
            used = same_text(model->exemptions.items[j].suppression, rules->patterns.items[i]);
        if (!used)
            PUSH(model->unused_rules, rules->patterns.items[i]);
    }
}

static int by_bytes(const void *left, const void *right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    int order = COMPARE(b->allocated.bytes, a->allocated.bytes);
    if (!order && !a->allocated.bytes)
        order = COMPARE(b->allocated.blocks, a->allocated.blocks);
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
    const struct exemption *a = left, *b = right;
    int order = COMPARE(b->stock.memory.bytes, a->stock.memory.bytes);
    return order ? order : COMPARE(b->stock.objects.blocks, a->stock.objects.blocks);
}

static void add_to_totals(struct model *model, const struct site *site)
{
    stock_add(&model->totals.allocated, site->kind, site->allocated);
    stock_add(&model->totals.live, site->kind, site->live);
    stock_add(&model->totals.leaked, site->kind, site->leaked);
    stock_add(&model->totals.unproven, site->kind, site->unproven);
    stock_add(&model->totals.suppressed, site->kind, site->suppressed);
    for (size_t i = 0; site->leaked.blocks && i < site->shares.count; i++) {
        const struct share *share = &site->shares.items[i];
        struct process *process = &model->processes.items[share->process];
        if (kind_is_block(site->kind))
            amount_add(&process->leaked, share->amount);
        else
            count_add(&process->leaked_objects, share->amount.blocks);
    }
}

void model_finish(struct model *model, const struct suppressions *rules)
{
    model->uncounted_kinds = rules->uncounted_kinds;
    if (model_counts_leaks_of(model, CAPTURE_DEVICE)) /* for --per-test */
        model->uncounted_kinds &= ~KIND_BIT(CAPTURE_POOLED);
    assign_ids(model);
    FOR_WITH_PROGRESS (i, model->sites.count, "applying rules") {
        struct site *site = model->sites.items[i];
        apply_rules(model, site, rules);
        assign_look(site);
        assign_line(site);
        site_set_typical(site);
        churn_judge(site);
        add_to_totals(model, site);
    }
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].out_of_memory)
            holders_finish(model, model->processes.items[i].out_of_memory);
    }
    growth_find(model, !rules->no_builtin);
    tests_finish(model);
    ranks_find_outlier(model);
    SORT(model->sites, by_bytes);
    SORT(model->kernels, by_launches);
    SORT(model->bad_frees, by_count);
    SORT(model->usage, by_kind);
    SORT(model->exemptions, by_amount);
    timings_finish(&model->timings);
    hunt_finish(&model->hunt, rules);
    find_unused_rules(model, rules);
    for (size_t i = 0; i < rules->problems.count; i++)
        PUSH(model->notes, copy(rules->problems.items[i]));
    caveats_collect(model);
}
