#include "wording/hunt_output.h"

#include "base/printable.h"
#include "symbols/names.h"
#include "wording/verdict.h"

enum {
    KERNEL_WIDTH = 72
};

static const char *kernel_name(struct page *page, const struct kernel *kernel)
{
    if (page->view->all || printable_width(kernel->name) <= KERNEL_WIDTH)
        return kernel->name;
    return page_fit(page, page_keep(page, name_shorten(kernel->name)), KERNEL_WIDTH, 0);
}

static const char *a_block(struct page *page, const struct fault *fault, const char *state)
{
    if (!fault->size)
        return TEXT(page, "a %sblock", state);
    return TEXT(page, "a %sblock of %s", state, page_count(page, fault->size, "byte"));
}

static const char *allocated_in(struct page *page, const struct fault *fault)
{
    return fault->site ? TEXT(page, ", allocated in %s", verdict_place(page, &fault->site->stack))
                       : "";
}

static const char *on_write(struct page *page, const struct fault *fault)
{
    bool freed = fault->type == FAULT_WRITE_AFTER_FREE;
    return TEXT(page, "%s at offset %s %s %s%s%s",
                fault->culprit ? TEXT(page, "kernel %s wrote", kernel_name(page, fault->culprit))
                               : "a write",
                page_number(page, fault->offset), freed ? "of" : "past the end of",
                a_block(page, fault, freed ? "freed " : ""), allocated_in(page, fault),
                fault->freed
                    ? TEXT(page, " and freed in %s", verdict_place(page, &fault->freed->stack))
                    : "");
}

static const char *on_copy(struct page *page, const struct fault *fault)
{
    bool freed = fault->type == FAULT_COPY_OF_FREED;
    return TEXT(page, "a copy or memset of %s%s was refused: %s%s",
                page_count(page, fault->length, "byte"),
                fault->call ? TEXT(page, " in %s", verdict_place(page, &fault->call->stack)) : "",
                freed ? TEXT(page, "it names %s", a_block(page, fault, "freed "))
                      : TEXT(page, "from offset %s it runs past the end of %s",
                             page_number(page, fault->offset), a_block(page, fault, "")),
                allocated_in(page, fault));
}

static const char *on_difference(struct page *page, const struct fault *fault)
{
    const char *ordinal = page_number(page, fault->ordinal + 1);
    const char *size = page_count(page, fault->size, "byte");
    if (fault->other_size != fault->size)
        size = TEXT(page, "%s against %s", size, page_number(page, fault->other_size));
    if (!fault->call)
        return TEXT(page, "the first buffer that differs is block %s (%s)%s", ordinal, size,
                    allocated_in(page, fault));
    return TEXT(page, "the first buffer that differs is copy %s to the host (%s) in %s%s", ordinal,
                size, verdict_place(page, &fault->call->stack),
                fault->site ? TEXT(page, ", of a block allocated in %s",
                                   verdict_place(page, &fault->site->stack))
                            : "");
}

static const char *in_process(struct page *page, const struct fault *fault)
{
    const struct process *process = &page->model->processes.items[fault->process];
    if (page->model->processes.count == 1)
        return "";
    return process->rank >= 0 ? TEXT(page, ", on rank %d", process->rank)
                              : TEXT(page, ", in pid %u", process->pid);
}

const char *hunt_on_fault(struct page *page, const struct fault *fault)
{
    if (fault->type == FAULT_DIFFERENCE)
        return TEXT(page, "%s%s%s", on_difference(page, fault), in_process(page, fault),
                    fault->count > 1
                        ? TEXT(page, " (%s differ in all)", page_number(page, fault->count))
                        : "");
    const char *text = (fault->type <= FAULT_WRITE_AFTER_FREE ? on_write : on_copy)(page, fault);
    return fault->count > 1 ? TEXT(page, "%s (%s)", text, page_count(page, fault->count, "time"))
                            : text;
}

const char *hunt_on_kernels(struct page *page, const struct fault *fault)
{
    if (fault->culprit || fault->type == FAULT_COPY_PAST_END || fault->type == FAULT_COPY_OF_FREED)
        return NULL;
    const char *list = NULL;
    for (size_t i = 0; i < LENGTH(fault->kernels) && fault->kernels[i]; i++) {
        const char *name = kernel_name(page, fault->kernels[i]);
        list = list ? TEXT(page, "%s; %s", list, name) : name;
    }
    if (fault->type == FAULT_DIFFERENCE)
        return list ? TEXT(page, "the last kernels launched, latest first: %s", list) : NULL;
    const char *when = fault->type == FAULT_OVERRUN ? "while it lived" : "since its free";
    if (!list)
        return fault->launches ? NULL : TEXT(page, "no kernel was launched %s", when);
    return TEXT(page, "%s launched %s, latest first: %s",
                page_count(page, fault->launches, "kernel"), when, list);
}

const char *hunt_on_reason(const struct hunt *hunt, enum unchecked_reason reason)
{
    switch (reason) {
    case UNCHECKED_KIND:
        return hunt->guards
                   ? "only cudaMalloc and cuMemAlloc get a guard, and cudaFreeAsync skips it"
                   : "not device or managed memory, or freed in stream order";
    case UNCHECKED_NO_ROOM:
        return "no guard: the pool was off, a capture open or memory short";
    case UNCHECKED_BUSY:
        return "not read: a capture was open, the GPU busy or faulted, or the process exiting";
    default:
        return "never freed, so never hashed";
    }
}

static const char *count_faults(struct page *page, const struct hunt *hunt)
{
    static const char *const nouns[FAULT_TYPES][2] = {
        {"overrun", "overruns"},
        {"write after free", "writes after free"},
        {"copy past a block's end", "copies past a block's end"},
        {"copy of freed memory", "copies of freed memory"},
        {"buffer that differs between runs", "buffers that differ between runs"},
    };
    uint64_t counts[FAULT_TYPES] = {0};
    for (size_t i = 0; i < hunt->faults.count; i++)
        count_add(&counts[hunt->faults.items[i]->type], hunt->faults.items[i]->count);
    const char *text = NULL;
    for (enum fault_type type = 0; type < FAULT_TYPES; type++) {
        if (counts[type])
            text = TEXT(page, "%s%s%s %s", text ? text : "", text ? ", " : "",
                        page_number(page, counts[type]), nouns[type][counts[type] > 1]);
    }
    return text;
}

static const char *without_faults(struct page *page, const struct hunt *hunt)
{
    const struct comparison *comparison = &hunt->comparison;
    const char *other = hunt->suppressed.count ? "other " : "";
    if (comparison->runs && !comparison->compared)
        return "the runs have no digest in common, so nothing was compared";
    if (comparison->runs)
        return TEXT(page, "no %sdifference in %s over %s", other,
                    page_count(page, comparison->compared, "buffer"),
                    page_count(page, comparison->runs, "run"));
    if (hunt->guarded)
        return TEXT(page, "no %sstray write in %s", other,
                    page_count(page, hunt->guarded, "guarded block"));
    if (hunt->hashed)
        return TEXT(page, "recorded %s, compared none", page_count(page, hunt->hashed, "digest"));
    return hunt->guards ? "no block's guard was checked" : "no buffer was hashed";
}

const char *hunt_verdict(struct page *page, const char **colour)
{
    const struct hunt *hunt = &page->model->hunt;
    if (!hunt_is_on(hunt))
        return NULL;
    *colour = page->red;
    if (hunt->faults.count)
        return count_faults(page, hunt);

    const char *text = without_faults(page, hunt);
    uint64_t missed = hunt->unchecked_total;
    count_add(&missed, hunt->comparison.runs ? hunt->comparison.over_limit : hunt->over_limit);
    count_add(&missed, hunt->comparison.unpaired);
    bool whole = !missed && !hunt->idle_processes && (hunt->guarded || hunt->comparison.compared);
    *colour = whole ? page->green : page->yellow;
    if (hunt->suppressed.count)
        text = TEXT(page, "%s suppressed, %s", page_count(page, hunt->suppressed.count, "finding"),
                    text);
    return missed ? TEXT(page, "%s, %s unchecked", text, page_number(page, missed)) : text;
}

const char *hunt_on_gaps(struct page *page)
{
    const struct hunt *hunt = &page->model->hunt;
    uint64_t counts[UNCHECKED_REASONS] = {0};
    for (size_t i = 0; i < hunt->unchecked.count; i++)
        count_add(&counts[hunt->unchecked.items[i]->reason], hunt->unchecked.items[i]->count);
    const char *text = NULL;
    for (enum unchecked_reason reason = 0; reason < UNCHECKED_REASONS; reason++) {
        if (counts[reason])
            text = TEXT(page, "%s %s (%s)", text ? TEXT(page, "%s,", text) : "not checked:",
                        page_count(page, counts[reason], "buffer"), hunt_on_reason(hunt, reason));
    }
    return text;
}

static void remark(struct page *page, remarks *list, uint64_t count, const char *text)
{
    if (count)
        PUSH(*list, TEXT(page, "%s %s", page_count(page, count, "buffer"), text));
}

remarks hunt_remarks(struct page *page)
{
    const struct hunt *hunt = &page->model->hunt;
    const struct comparison *comparison = &hunt->comparison;
    remarks list = {0};
    if (!hunt_is_on(hunt))
        return list;
    remark(page, &list, comparison->pointers,
           "differed only in words that look like pointers, which is allowed for");
    remark(page, &list, comparison->scratch,
           "of a library's own scratch memory differed, which is allowed for");
    remark(page, &list, comparison->reordered,
           "changed places with others of the same line, as threads make them, which is allowed "
           "for");
    remark(page, &list, comparison->unpaired, "had no partner in the other run to compare with");
    remark(page, &list, comparison->runs ? comparison->over_limit : hunt->over_limit,
           TEXT(page, "came after the limit of %s digests a process, and went unchecked",
                page_number(page, CAPTURE_MAX_DIGESTS)));
    if (hunt->idle_processes)
        PUSH(list,
             TEXT(page, "%zu of the processes ran without GPUSHIM_CHECK", hunt->idle_processes));
    if (hunt->by_copies)
        PUSH(list,
             "no module could be loaded, so the check read memory by copies, which is slower");
    return list;
}

size_t fault_stacks(const struct fault *fault, struct captioned_stack stacks[FAULT_STACKS])
{
    const char *call = fault->type <= FAULT_WRITE_AFTER_FREE ? "Launched"
                       : fault->type == FAULT_DIFFERENCE     ? "Copied"
                                                             : "Refused";
    bool call_leads = fault->call && fault_stack(fault) == &fault->call->stack;
    size_t count = 0;
    if (call_leads)
        stacks[count++] = (struct captioned_stack){"call", call, &fault->call->stack};
    if (fault->site)
        stacks[count++] = (struct captioned_stack){"allocation", "Allocated", &fault->site->stack};
    if (fault->freed)
        stacks[count++] = (struct captioned_stack){"free", "Freed", &fault->freed->stack};
    if (fault->call && !call_leads)
        stacks[count++] = (struct captioned_stack){"call", call, &fault->call->stack};
    return count;
}
