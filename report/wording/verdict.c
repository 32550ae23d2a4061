#include "wording/verdict.h"

#include "model/growth.h"
#include "wording/amounts.h"
#include "wording/growth_words.h"
#include "wording/hunt_words.h"
#include "wording/labels.h"
#include "wording/test_words.h"

#include <sys/wait.h>

enum {
    TESTS_IN_A_MESSAGE = 10
};

static const char no_tests[] = "--per-test saw no test of pytest, GoogleTest or gpushim.h";

const char *const finding_names[FINDING_TYPES] = {
    [FINDING_LEAK] = "leak",         [FINDING_BAD_FREE] = "bad-free",
    [FINDING_PEAK] = "max-peak",     [FINDING_ALLOCATIONS] = "max-allocations",
    [FINDING_GROWTH] = "max-growth", [FINDING_KERNEL_FAULT] = "kernel-fault",
    [FINDING_BUG] = BUG_NAMES,
};

static const char *join(struct typesetter *ts, const char *first, const char *second)
{
    return first && second ? TEXT(ts, "%s; %s", first, second) : first ? first : second;
}

/* NULL if there is nothing to say. The CUDA runtime keeps objects in every program, so only a
 * library's memory is worth a mention. */
static const char *on_exemptions(struct typesetter *ts)
{
    struct amount kept = {0};
    struct stock suppressed = {0};
    const char *keeper = NULL;
    bool several = false;
    for (size_t i = 0; i < ts->model->exemptions.count; i++) {
        const struct exemption *item = &ts->model->exemptions.items[i];
        if (item->suppression)
            stock_join(&suppressed, &item->stock);
        if (item->suppression || !item->stock.memory.blocks)
            continue;
        amount_add(&kept, item->stock.memory);
        keeper = keeper ? keeper : item->owner.name;
        several |= strcmp(item->owner.name, keeper) != 0;
    }
    return join(
        ts,
        keeper ? TEXT(ts, "%s %s %s until exit, which is normal", keeper,
                      several ? "and other libraries keep" : "keeps", typeset_size(ts, kept.bytes))
               : NULL,
        stock_any(&suppressed) ? TEXT(ts, "your suppressions hide %s", words_stock(ts, &suppressed))
                               : NULL);
}

static const char *on_checked(struct typesetter *ts)
{
    const struct stock *made = &ts->model->totals.allocated;
    return made->memory.blocks ? typeset_count(ts, made->memory.blocks, "allocation")
                               : typeset_count(ts, made->objects.blocks, "object");
}

/* Says "no leaks" only if the record is complete, is not empty, and has none of any kind. */
static const char *without_leaks(struct typesetter *ts, bool has_uncounted, bool *clean)
{
    const struct model *model = ts->model;
    const struct totals *totals = &model->totals;
    const struct gate *gate = ts->view->gate;
    const char *new = gate &&stock_any(&gate->known) ? "new " : "";
    if (stock_any(&totals->unproven))
        return TEXT(ts, "the record is incomplete; it ends with %s still allocated",
                    words_stock(ts, &totals->unproven));
    if (gate && !gate->incomplete && !model->processes.count)
        return "saw no CUDA call, so nothing was checked";
    if (model->incomplete_reasons.count)
        return "the record is incomplete, so leaks cannot be ruled out";
    if (gate && gate->no_tests)
        return no_tests;
    if (!stock_any(&totals->allocated))
        return "saw no allocation, so nothing was checked for leaks";
    if (model->pools.count)
        return TEXT(ts, "nothing %sleaked outside %s's pool; the arrays inside were not checked",
                    new, model->pools.items[0]);
    if (has_uncounted)
        return NULL;
    *clean = true;
    if (*new)
        return "no new leaks";
    const char *exemptions = on_exemptions(ts);
    return exemptions ? TEXT(ts, "no leaks (%s)", exemptions)
                      : TEXT(ts, "no leaks in %s", on_checked(ts));
}

static struct stock fresh_leaks(struct typesetter *ts)
{
    const struct totals *totals = &ts->model->totals;
    return ts->view->gate ? ts->view->gate->fresh : stock_less(&totals->leaked, &totals->unproven);
}

static bool has_leaked(struct typesetter *ts)
{
    struct stock fresh = fresh_leaks(ts), counted = stock_only(&fresh, ~ts->model->uncounted_kinds);
    return stock_any(&counted);
}

static const char *on_leaks(struct typesetter *ts, const char **colour)
{
    const struct model *model = ts->model;
    const struct gate *gate = ts->view->gate;
    struct stock fresh = fresh_leaks(ts);
    struct stock counted = stock_only(&fresh, ~model->uncounted_kinds),
                 rest = stock_only(&fresh, model->uncounted_kinds);
    const char *uncounted = stock_any(&rest) ? TEXT(ts, "%s leaked, but not counted (--leak-kinds)",
                                                    words_stock(ts, &rest))
                                             : NULL;
    if (stock_any(&counted)) {
        *colour = ts->red;
        const char *tests = words_on_leaky_tests(ts);
        return join(ts,
                    TEXT(ts, "leaked %s%s%s%s", words_stock(ts, &counted), tests ? tests : "",
                         gate && gate->demands.baseline ? " beyond the baseline" : "",
                         model->incomplete_reasons.count ? "; the record is incomplete" : ""),
                    uncounted);
    }
    bool clean = false;
    const char *text = join(ts, without_leaks(ts, uncounted, &clean), uncounted);
    *colour = clean ? ts->green : ts->yellow;
    if (gate && stock_any(&gate->known))
        return TEXT(ts, "%s; %s leaked as in the baseline", text, words_stock(ts, &gate->known));
    return text;
}

static const char *on_bad_frees(struct typesetter *ts)
{
    uint64_t count = 0;
    for (size_t i = 0; i < ts->model->bad_frees.count; i++) {
        const struct bad_free *bad = ts->model->bad_frees.items[i];
        count_add(&count, bad->excused ? 0 : bad->count);
    }
    return count ? typeset_count(ts, count, "bad free") : NULL;
}

/* In bytes, if rounding would make the two read the same. */
static const char *on_budget(struct typesetter *ts, const char *what, uint64_t bytes,
                             uint64_t budget)
{
    const char *spent = typeset_size(ts, bytes), *allowed = typeset_size(ts, budget);
    if (!strcmp(spent, allowed)) {
        spent = typeset_count(ts, bytes, "byte");
        allowed = typeset_number(ts, budget);
    }
    return TEXT(ts, "the %s of %s is over the budget of %s", what, spent, allowed);
}

/* NULL if growth is within its budget. */
static const char *on_growth_budget(struct typesetter *ts)
{
    const struct gate *gate = ts->view->gate;
    if (!gate || !gate->failures[FINDING_GROWTH])
        return NULL;
    return gate->demands.max_growth
               ? on_budget(ts, "growth", growth_total(ts->model), gate->demands.max_growth)
               : "no growth is allowed";
}

/* Names the largest cause. */
static const char *on_growth(struct typesetter *ts)
{
    size_t count = ts->model->growth.count;
    const char *text = words_growth(ts, ts->model->growth.items);
    if (count > 1)
        text = TEXT(ts, "%s (and %s of growth)", text, typeset_count(ts, count - 1, "more cause"));
    return join(ts, text, on_growth_budget(ts));
}

static const char *on_leak(struct typesetter *ts, const struct finding *finding)
{
    const struct tally *tally = finding->tally;
    const struct site *site = tally->sites.items[0];
    struct amount leaked = {tally->leaked.blocks, tally->leaked.bytes + tally->measured_bytes};
    const char *text = words_amount(ts, site->kind, leaked);
    if (kind_is_memory(site->kind))
        text = TEXT(ts, "%s of %s", text, kinds[site->kind].words);
    text = TEXT(ts, "%s leaked from %s", text, label_place(ts, tally->stack));
    if (finding->known.blocks && !finding->excused)
        text =
            TEXT(ts, "%s; the baseline has %s", text, words_amount(ts, site->kind, finding->known));
    test_phrases tests =
        words_on_tests(ts, tally->sites.items, tally->sites.count, TESTS_IN_A_MESSAGE);
    for (size_t i = 0; i < tests.count; i++)
        text = join(ts, text, tests.items[i]);
    free(tests.items);
    const char *refused = label_refusals(ts, tally->sites.items, tally->sites.count, false);
    return join(ts, text, refused ? refused : words_release(ts, site));
}

const char *verdict_on_finding(struct typesetter *ts, const struct finding *finding)
{
    const struct demands *demands = &ts->view->gate->demands;
    const struct totals *totals = &ts->model->totals;
    if (finding->bug) {
        const char *kernels = hunt_on_kernels(ts, finding->bug);
        return join(ts, hunt_on_bug(ts, finding->bug), kernels);
    }
    switch (finding->type) {
    case FINDING_LEAK:
        return on_leak(ts, finding);
    case FINDING_BAD_FREE:
        return TEXT(ts, "%s, %s, in %s", label_misuse(finding->tally->bad_frees.items[0]->misuse),
                    typeset_count(ts, finding->tally->leaked.blocks, "time"),
                    label_place(ts, finding->stack));
    case FINDING_PEAK:
        return on_budget(ts, "peak", totals->peak_live_bytes, demands->max_peak);
    case FINDING_GROWTH:
        return join(ts, words_growth_in_full(ts, finding->growth), on_growth_budget(ts));
    case FINDING_KERNEL_FAULT:
        return TEXT(ts, "a kernel faulted (error %u)",
                    model_faulted_process(ts->model)->fault_code);
    default:
        return TEXT(ts, "%s, over the budget of %s",
                    typeset_count(ts, totals->allocated.memory.blocks, "allocation"),
                    typeset_number(ts, demands->max_allocations));
    }
}

const char *verdict_on_command(struct typesetter *ts)
{
    int status = ts->view->gate->command_status;
    if (WIFSIGNALED(status))
        return TEXT(ts, "the command died by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    return status ? TEXT(ts, "the command exited with status %d", WEXITSTATUS(status)) : NULL;
}

const char *verdict_on_record(struct typesetter *ts)
{
    const char *text = NULL;
    for (size_t i = 0; i < ts->model->incomplete_reasons.count; i++)
        text = join(ts, text, ts->model->incomplete_reasons.items[i]);
    if (text || !ts->view->gate->empty)
        return text;
    if (ts->view->gate->no_tests)
        return no_tests;
    return hunt_is_empty(&ts->model->hunt) ? hunt_verdict(ts, &(const char *){NULL})
                                           : "no allocation and no launch was seen";
}

static const char *waivers(const struct gate *gate)
{
    bool empty = gate->empty && !gate->demands.allow_empty;
    if (!gate->incomplete || gate->demands.allow_incomplete)
        return "--allow-empty";
    return empty ? "--allow-incomplete --allow-empty" : "--allow-incomplete";
}

const char *verdict_line(struct typesetter *ts, const char **colour)
{
    const struct gate *gate = ts->view->gate;
    const char *leaks = on_leaks(ts, colour), *problems = on_bad_frees(ts);
    /* Growth is said unless a leak, which is worse and most likely the same, has been. */
    if (ts->model->growth.count && (!has_leaked(ts) || on_growth_budget(ts))) {
        leaks = join(ts, on_growth(ts), leaks);
        *colour = on_growth_budget(ts) ? ts->red : ts->yellow;
    }
    for (size_t i = 0; gate && i < gate->findings.count; i++) {
        const struct finding *finding = &gate->findings.items[i];
        if (finding->type >= FINDING_PEAK && !finding->bug && !finding->growth)
            problems = join(ts, problems, verdict_on_finding(ts, finding));
    }
    if (gate)
        problems = join(ts, verdict_on_command(ts), problems);
    if (problems)
        *colour = ts->red;
    const char *tone = ts->green, *hunt = hunt_verdict(ts, &tone);
    if (tone != ts->green && *colour != ts->red)
        *colour = tone;
    const char *text = join(ts, join(ts, problems, hunt), leaks);
    if (ts->view->unwritten) {
        *colour = ts->red;
        return TEXT(ts, "%sdid not write %s; %s", ts->view->checking ? "check failed: " : "",
                    ts->view->unwritten, text);
    }
    if (!gate || !ts->view->checking)
        return text;
    if (!gate->status && !gate->command_status)
        return TEXT(ts, "check passed: %s", text);
    *colour = ts->red;
    if (gate->status == STATUS_UNOBSERVED && !gate->command_status)
        text = TEXT(ts, "%s (%s would pass it)", text, waivers(gate));
    return TEXT(ts, "check failed: %s", text);
}
