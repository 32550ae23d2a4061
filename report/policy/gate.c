#include "policy/gate.h"

#include "model/bugs.h"
#include "model/growth.h"
#include "policy/baseline.h"

static int by_weight(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->type != b->type)
        return COMPARE(a->type, b->type);
    int order = COMPARE(b->tally->leaked.bytes + b->tally->measured_bytes,
                        a->tally->leaked.bytes + a->tally->measured_bytes);
    if (!order && a->type == FINDING_LEAK)
        order = COMPARE(b->tally->leaked.blocks, a->tally->leaked.blocks);
    return order ? order : COMPARE(a->tally, b->tally);
}

static void split_leak(struct gate *gate, const struct tally *tally, struct amount known)
{
    struct amount old = amount_least(known, tally->leaked), fresh = amount_less(tally->leaked, old);
    /* Objects of one site are taken to be of one size. */
    uint64_t share =
        (uint64_t)((unsigned __int128)tally->measured_bytes * fresh.blocks / tally->leaked.blocks);
    fresh.bytes += share;
    old.bytes += tally->measured_bytes - share;
    stock_add(&gate->known, tally->sites.items[0]->kind, old);
    stock_add(&gate->fresh, tally->sites.items[0]->kind, fresh);
}

static void add_leak(struct gate *gate, const struct model *model, const struct tally *tally,
                     struct amount known)
{
    enum finding_type type = tally->sites.count ? FINDING_LEAK : FINDING_BAD_FREE;
    bool excused = amount_covers(known, tally->leaked);
    bool uncounted = type == FINDING_LEAK && !excused &&
                     !model_counts_leaks_of(model, tally->sites.items[0]->kind);
    PUSH(gate->findings,
         (struct finding){type, excused, tally->stack, tally, known, .uncounted = uncounted});
    gate->failures[type] += !excused && !uncounted;
    if (type == FINDING_LEAK)
        split_leak(gate, tally, known);
    for (size_t i = 0; i < tally->sites.count; i++) {
        tally->sites.items[i]->excused = excused;
        tally->sites.items[i]->in_baseline = known;
    }
    for (size_t i = 0; i < tally->bad_frees.count; i++)
        tally->bad_frees.items[i]->excused = excused;
}

static void judge_leaks(struct gate *gate, struct model *model)
{
    const struct demands *demands = &gate->demands;
    gate->leaks = tallies_of_leaks(model);
    bool gave_up;
    struct amount *known = baseline_match(demands->baseline ? demands->baseline : &(tallies){0},
                                          &gate->leaks, &gave_up);
    if (gave_up)
        PUSH(model->notes, copy("too many leaks differ from the baseline to try every "
                                "match, so some may wrongly count as new: write it again"));
    for (size_t i = 0; i < gate->leaks.count; i++) {
        const struct tally *tally = &gate->leaks.items[i];
        add_leak(gate, model, tally, demands->accept_all ? tally->leaked : known[i]);
    }
    free(known);
    SORT(gate->findings, by_weight);
}

static void note_unmatchable(const struct gate *gate, struct model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->leaks.count; i++)
        count += stack_hides_caller(gate->leaks.items[i].stack);
    if (count && (gate->demands.baseline || gate->demands.accept_all))
        PUSH(model->notes,
             compose("no baseline can excuse %zu of the findings, because their stacks end before "
                     "the program's own code or lack its Python frames",
                     count));
}

static uint64_t spent_by(const struct site *site, enum finding_type type)
{
    if (!kind_is_block(site->kind))
        return 0;
    return type == FINDING_PEAK ? site->peak_live_bytes : site->allocated.blocks;
}

static void add_over_budget(struct gate *gate, const struct model *model, enum finding_type type)
{
    const struct site *most = NULL;
    for (size_t i = 0; i < model->sites.count; i++) {
        if (!most || spent_by(model->sites.items[i], type) > spent_by(most, type))
            most = model->sites.items[i];
    }
    PUSH(gate->findings, (struct finding){.type = type, .stack = most ? &most->stack : NULL});
    gate->failures[type]++;
}

/* A budget of 0 also fails objects of no known size. Within the budget, a leak is not told twice.
 */
static void add_growth(struct gate *gate, const struct model *model)
{
    bool over = !gate->demands.max_growth || growth_total(model) > gate->demands.max_growth;
    for (size_t i = 0; i < model->growth.count; i++) {
        const struct growth *growth = &model->growth.items[i];
        const struct site *site = growth->sites.items[0];
        if (over || site->leaked.blocks == site->unproven.blocks)
            PUSH(gate->findings, (struct finding){.type = FINDING_GROWTH,
                                                  .stack = growth->pool ? NULL : &growth->stack,
                                                  .uncounted = !over,
                                                  .growth = growth});
        gate->failures[FINDING_GROWTH] += over;
    }
}

static void add_bugs(struct gate *gate, const struct hunt *hunt)
{
    for (size_t i = 0; i < hunt->bugs.count; i++) {
        const struct bug *bug = hunt->bugs.items[i];
        enum finding_type type = FINDING_BUG + bug->type;
        PUSH(gate->findings, (struct finding){.type = type, .stack = bug_stack(bug), .bug = bug});
        gate->failures[type]++;
    }
}

void gate_judge(struct gate *gate, struct model *model, const struct demands *demands,
                int command_status)
{
    const struct totals *totals = &model->totals;
    *gate = (struct gate){
        .demands = *demands,
        .command_status = command_status,
        .incomplete = model->incomplete_reasons.count,
        /* As when every test skips itself for want of a GPU. */
        .empty =
            (!stock_any(&totals->allocated) && !totals->launches) || hunt_is_empty(&model->hunt),
    };
    if (!model->processes.count && !gate->incomplete)
        PUSH(model->incomplete_reasons, copy("no process was seen to make a CUDA call"));
    gate->no_tests = demands->per_test && !model->tests.seen;
    gate->empty |= gate->no_tests;
    judge_leaks(gate, model);
    note_unmatchable(gate, model);
    if (totals->peak_live_bytes > demands->max_peak)
        add_over_budget(gate, model, FINDING_PEAK);
    if (totals->allocated.memory.blocks > demands->max_allocations)
        add_over_budget(gate, model, FINDING_ALLOCATIONS);
    add_growth(gate, model);
    if (model_faulted_process(model)) {
        PUSH(gate->findings, (struct finding){.type = FINDING_KERNEL_FAULT});
        gate->failures[FINDING_KERNEL_FAULT]++;
    }
    add_bugs(gate, &model->hunt);

    gate->unobserved =
        (gate->empty && !demands->allow_empty) || (gate->incomplete && !demands->allow_incomplete);
    gate->status = gate->unobserved ? STATUS_UNOBSERVED : 0;
    for (enum finding_type type = 0; type < FINDING_TYPES; type++) {
        if (gate->failures[type])
            gate->status = STATUS_FINDINGS;
    }
}

void gate_free(struct gate *gate)
{
    tallies_free(&gate->leaks);
    free(gate->findings.items);
}

bool finding_fails(const struct finding *finding)
{
    return !finding->excused && !finding->uncounted;
}

finding_list gate_select(const struct gate *gate, size_t most)
{
    finding_list list = {0};
    size_t failing[FINDING_TYPES] = {0}, others[FINDING_TYPES] = {0};
    for (size_t i = 0; i < gate->findings.count; i++) {
        const struct finding *finding = &gate->findings.items[i];
        enum finding_type type = finding->type;
        if (finding_fails(finding) ? failing[type]++ < most
                                   : gate->failures[type] + others[type]++ < most)
            PUSH(list, finding);
    }
    return list;
}
