#include "wording/verdict.h"

#include "format/text/sections.h"
#include "wording/hunt_output.h"
#include "wording/repository.h"

#include <sys/wait.h>

const char *const finding_names[FINDING_TYPES] = {
    [FINDING_LEAK] = "leak",
    [FINDING_BAD_FREE] = "bad-free",
    [FINDING_PEAK] = "max-peak",
    [FINDING_ALLOCATIONS] = "max-allocations",
    [FINDING_KERNEL_FAULT] = "kernel-fault",
    [FINDING_FAULT] = FAULT_NAMES,
};

static const char *join(struct page *page, const char *first, const char *second)
{
    return first && second ? TEXT(page, "%s; %s", first, second) : first ? first : second;
}

/* Only a whole record with allocations in it can earn the words "no leaks". */
static const char *without_leaks(struct page *page, bool *clean)
{
    const struct model *model = page->model;
    const struct totals *totals = &model->totals;
    const struct gate *gate = page->view->gate;
    const char *new = gate && gate->known.blocks ? "new " : "";
    if (totals->unproven.blocks)
        return TEXT(page, "the record is incomplete; it ends with %s still allocated",
                    page_amount(page, totals->unproven));
    if (gate && !gate->incomplete && !model->processes.count)
        return "saw no CUDA call, so nothing was checked";
    if (model->incomplete_reasons.count)
        return "the record is incomplete, so leaks cannot be ruled out";
    if (!totals->allocated.blocks)
        return "saw no allocation, so nothing was checked for leaks";
    if (model->pools.count)
        return TEXT(page, "nothing %sleaked outside %s's pool; the arrays inside were not checked",
                    new, model->pools.items[0]);
    *clean = true;
    if (*new)
        return "no new leaks";
    if (totals->suppressed.blocks)
        return TEXT(page, "no leaks; %s set apart", page_amount(page, totals->suppressed));
    return TEXT(page, "no leaks in %s", page_count(page, totals->allocated.blocks, "allocation"));
}

static const char *on_leaks(struct page *page, const char **colour)
{
    const struct model *model = page->model;
    const struct gate *gate = page->view->gate;
    struct amount fresh =
        gate ? gate->fresh : amount_less(model->totals.leaked, model->totals.unproven);
    if (fresh.blocks || fresh.bytes) {
        *colour = page->red;
        /* An old leak may grow in only one of the two. */
        const char *amount = !fresh.blocks  ? page_size(page, fresh.bytes)
                             : !fresh.bytes ? page_count(page, fresh.blocks, "block")
                                            : page_amount(page, fresh);
        return TEXT(page, "leaked %s%s%s", amount,
                    gate && gate->demands.baseline ? " beyond the baseline" : "",
                    model->incomplete_reasons.count ? "; the record is incomplete" : "");
    }
    bool clean = false;
    const char *text = without_leaks(page, &clean);
    *colour = clean ? page->green : page->yellow;
    if (gate && gate->known.blocks)
        return TEXT(page, "%s; %s leaked as in the baseline", text, page_amount(page, gate->known));
    return text;
}

static const char *on_bad_frees(struct page *page)
{
    uint64_t count = 0;
    for (size_t i = 0; i < page->model->bad_frees.count; i++) {
        const struct bad_free *bad = page->model->bad_frees.items[i];
        count_add(&count, bad->excused ? 0 : bad->count);
    }
    return count ? page_count(page, count, "bad free") : NULL;
}

/* In bytes, if rounding would make the two read the same. */
static const char *on_peak(struct page *page, uint64_t peak, uint64_t budget)
{
    const char *spent = page_size(page, peak), *allowed = page_size(page, budget);
    if (!strcmp(spent, allowed)) {
        spent = page_count(page, peak, "byte");
        allowed = page_number(page, budget);
    }
    return TEXT(page, "the peak of %s is over the budget of %s", spent, allowed);
}

/* A finding is read on a code host, far from our current directory. */
const char *verdict_place(struct page *page, const struct stack *stack)
{
    const struct frame *frame = stack_headline(stack);
    if (!frame || !frame->file)
        return page_frame(page, frame, PAGE_WIDTH);
    char *path = page->view->root ? repository_path(page->view->root, frame->file)
                                  : copy(base_name(frame->file));
    return TEXT(page, "%s at %s:%d", frame->short_name, path ? page_keep(page, path) : frame->file,
                frame->line);
}

static const char *on_leak(struct page *page, const struct finding *finding)
{
    const struct tally *tally = finding->tally;
    const char *text =
        TEXT(page, "%s of %s memory leaked from %s", page_amount(page, tally->leaked), tally->kind,
             verdict_place(page, tally->stack));
    if (finding->known.blocks && !finding->excused)
        return TEXT(page, "%s; the baseline has %s", text, page_amount(page, finding->known));
    return text;
}

const char *verdict_on_finding(struct page *page, const struct finding *finding)
{
    const struct demands *demands = &page->view->gate->demands;
    const struct totals *totals = &page->model->totals;
    if (finding->fault) {
        const char *kernels = hunt_on_kernels(page, finding->fault);
        return join(page, hunt_on_fault(page, finding->fault), kernels);
    }
    switch (finding->type) {
    case FINDING_LEAK:
        return on_leak(page, finding);
    case FINDING_BAD_FREE:
        return TEXT(page, "%s, %s, in %s", label_misuse(finding->tally->bad_frees.items[0]->misuse),
                    page_count(page, finding->tally->leaked.blocks, "time"),
                    verdict_place(page, finding->stack));
    case FINDING_PEAK:
        return on_peak(page, totals->peak_live_bytes, demands->max_peak);
    case FINDING_KERNEL_FAULT:
        return TEXT(page, "a kernel faulted (error %u)",
                    model_faulted_process(page->model)->fault_code);
    default:
        return TEXT(page, "%s, over the budget of %s",
                    page_count(page, totals->allocated.blocks, "allocation"),
                    page_number(page, demands->max_allocations));
    }
}

const char *verdict_on_command(struct page *page)
{
    int status = page->view->gate->command_status;
    if (WIFSIGNALED(status))
        return TEXT(page, "the command died by signal %d (%s)", WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
    return status ? TEXT(page, "the command exited with status %d", WEXITSTATUS(status)) : NULL;
}

const char *verdict_on_record(struct page *page)
{
    const char *text = NULL;
    for (size_t i = 0; i < page->model->incomplete_reasons.count; i++)
        text = join(page, text, page->model->incomplete_reasons.items[i]);
    if (text || !page->view->gate->empty)
        return text;
    return hunt_is_empty(&page->model->hunt) ? hunt_verdict(page, &(const char *){NULL})
                                             : "no allocation and no launch was seen";
}

static const char *waivers(const struct gate *gate)
{
    bool empty = gate->empty && !gate->demands.allow_empty;
    if (!gate->incomplete || gate->demands.allow_incomplete)
        return "--allow-empty";
    return empty ? "--allow-incomplete --allow-empty" : "--allow-incomplete";
}

const char *verdict_line(struct page *page, const char **colour)
{
    const struct gate *gate = page->view->gate;
    const char *leaks = on_leaks(page, colour), *faults = on_bad_frees(page);
    for (size_t i = 0; gate && i < gate->findings.count; i++) {
        if (gate->findings.items[i].type >= FINDING_PEAK && !gate->findings.items[i].fault)
            faults = join(page, faults, verdict_on_finding(page, &gate->findings.items[i]));
    }
    if (gate)
        faults = join(page, verdict_on_command(page), faults);
    if (faults)
        *colour = page->red;
    const char *tone = page->green, *hunt = hunt_verdict(page, &tone);
    if (tone != page->green && *colour != page->red)
        *colour = tone;
    const char *text = join(page, join(page, faults, hunt), leaks);
    if (!gate || !page->view->checking)
        return text;
    if (!gate->status && !gate->command_status)
        return TEXT(page, "check passed: %s", text);
    *colour = page->red;
    if (gate->status == STATUS_UNOBSERVED && !gate->command_status)
        text = TEXT(page, "%s (%s would pass it)", text, waivers(gate));
    return TEXT(page, "check failed: %s", text);
}
