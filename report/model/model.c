#include "model/model.h"

const char *const misuse_names[] = {
    [CAPTURE_FREED_TWICE] = "double_free",       [CAPTURE_FREED_INSIDE] = "inner_address",
    [CAPTURE_FREED_WRONGLY] = "wrong_kind",      [CAPTURE_FREED_RECLAIMED] = "after_context_end",
    [CAPTURE_FREED_UNKNOWN] = "unknown_address",
};
const size_t misuse_count = LENGTH(misuse_names);

const char *const cause_names[CAPTURE_CAUSES] = {
    [CAPTURE_FOR_OTHER] = "other", [CAPTURE_FOR_CONTEXT] = "context",
    [CAPTURE_FOR_CODE] = "code",   [CAPTURE_FOR_LAUNCH] = "launch",
    [CAPTURE_FOR_LIMIT] = "limit", [CAPTURE_FOR_GRAPH] = "graph",
};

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
        free(process->account.devices.items);
        free(process->account.takers.items);
        if (process->out_of_memory) {
            free(process->out_of_memory->takers.items);
            free(process->out_of_memory->stack.frames.items);
            free(process->out_of_memory->holders.items);
            free(process->out_of_memory->pools.items);
            free(process->out_of_memory);
        }
    }
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[i];
        free(site->stack.frames.items);
        free(site->range);
        free(site->line);
        free(site->pool);
        free(site->devices.items);
        free(site->pids.items);
        free(site->shares.items);
        free(site->kept.items);
        for (size_t j = 0; j < site->refusals.count; j++)
            free(site->refusals.items[j].stack.frames.items);
        free(site->refusals.items);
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
    for (size_t i = 0; i < model->growth.count; i++)
        free(model->growth.items[i].sites.items);
    free(model->growth.items);
    free(model->processes.items);
    free(model->sites.items);
    free(model->kernels.items);
    free(model->bad_frees.items);
    free(model->usage.items);
    free(model->exemptions.items);
    free(model->pools.items);
    free(model->open_pools.items);
    strings_free(&model->unknown_calls);
    free(model->unused_rules.items);
    strings_free(&model->incomplete_reasons);
    strings_free(&model->notes);
    timings_free(&model->timings);
    tests_free(&model->tests);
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

bool model_counts_leaks_of(const struct model *model, enum capture_kind kind)
{
    return !(model->uncounted_kinds & KIND_BIT(kind));
}

bool model_sees_inside(const struct model *model, const char *pool)
{
    for (size_t i = 0; i < model->open_pools.count; i++) {
        if (!strcmp(model->open_pools.items[i], pool))
            return true;
    }
    return false;
}

bool model_has_note(const struct model *model, enum capture_note note)
{
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].notes & note)
            return true;
    }
    return false;
}
