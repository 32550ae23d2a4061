#include "wording/hunt_words.h"

#include "base/printable.h"
#include "model/bugs.h"
#include "wording/labels.h"

enum {
    KERNEL_WIDTH = 72
};

static const char *kernel_name(struct typesetter *ts, const struct kernel *kernel)
{
    if (ts->view->all || printable_width(kernel->name) <= KERNEL_WIDTH)
        return kernel->name;
    const struct model *model = ts->model;
    const char **names = allocate(model->kernels.count + 1, sizeof *names);
    size_t count = 0;
    names[count++] = kernel->name;
    for (size_t i = 0; i < model->kernels.count; i++) {
        if (model->kernels.items[i] != kernel)
            names[count++] = model->kernels.items[i]->name;
    }
    label_functions(ts, names, count, 1);
    const char *name = names[0];
    free(names);
    return name;
}

static const char *a_block(struct typesetter *ts, const struct bug *bug, const char *state)
{
    if (!bug->size)
        return TEXT(ts, "a %sblock", state);
    return TEXT(ts, "a %sblock of %s", state, typeset_count(ts, bug->size, "byte"));
}

static const char *allocated_in(struct typesetter *ts, const struct bug *bug)
{
    return bug->site ? TEXT(ts, ", allocated in %s", label_place(ts, &bug->site->stack)) : "";
}

static const char *on_write(struct typesetter *ts, const struct bug *bug)
{
    bool freed = bug->type == BUG_WRITE_AFTER_FREE;
    return TEXT(
        ts, "%s at offset %s %s %s%s%s",
        bug->culprit ? TEXT(ts, "kernel %s wrote", kernel_name(ts, bug->culprit)) : "a write",
        typeset_number(ts, bug->offset), freed ? "of" : "past the end of",
        a_block(ts, bug, freed ? "freed " : ""), allocated_in(ts, bug),
        bug->freed ? TEXT(ts, " and freed in %s", label_place(ts, &bug->freed->stack)) : "");
}

static const char *on_copy(struct typesetter *ts, const struct bug *bug)
{
    bool freed = bug->type == BUG_COPY_OF_FREED;
    return TEXT(ts, "a copy or memset of %s%s was refused: %s%s",
                typeset_count(ts, bug->length, "byte"),
                bug->call ? TEXT(ts, " in %s", label_place(ts, &bug->call->stack)) : "",
                freed ? TEXT(ts, "it uses %s", a_block(ts, bug, "freed "))
                      : TEXT(ts, "from offset %s it runs past the end of %s",
                             typeset_number(ts, bug->offset), a_block(ts, bug, "")),
                allocated_in(ts, bug));
}

static const char *on_difference(struct typesetter *ts, const struct bug *bug)
{
    const char *ordinal = typeset_number(ts, bug->ordinal + 1);
    const char *size = typeset_count(ts, bug->size, "byte");
    if (bug->other_size != bug->size)
        size = TEXT(ts, "%s against %s", size, typeset_number(ts, bug->other_size));
    if (!bug->call)
        return TEXT(ts, "the first buffer that differs is block %s (%s)%s", ordinal, size,
                    allocated_in(ts, bug));
    return TEXT(ts, "the first buffer that differs is copy %s to the host (%s) in %s%s", ordinal,
                size, label_place(ts, &bug->call->stack),
                bug->site
                    ? TEXT(ts, ", of a block allocated in %s", label_place(ts, &bug->site->stack))
                    : "");
}

static const char *in_process(struct typesetter *ts, const struct bug *bug)
{
    const struct process *process = &ts->model->processes.items[bug->process];
    if (ts->model->processes.count == 1)
        return "";
    return process->rank >= 0 ? TEXT(ts, ", on rank %d", process->rank)
                              : TEXT(ts, ", in pid %u", process->pid);
}

const char *hunt_on_bug(struct typesetter *ts, const struct bug *bug)
{
    if (bug->type == BUG_DIFFERENCE)
        return TEXT(ts, "%s%s%s", on_difference(ts, bug), in_process(ts, bug),
                    bug->count > 1 ? TEXT(ts, " (%s differ in all)", typeset_number(ts, bug->count))
                                   : "");
    const char *text = (bug->type <= BUG_WRITE_AFTER_FREE ? on_write : on_copy)(ts, bug);
    return bug->count > 1 ? TEXT(ts, "%s (%s)", text, typeset_count(ts, bug->count, "time")) : text;
}

const char *hunt_on_kernels(struct typesetter *ts, const struct bug *bug)
{
    if (bug->culprit || bug->type == BUG_COPY_PAST_END || bug->type == BUG_COPY_OF_FREED)
        return NULL;
    const char *list = NULL;
    for (size_t i = 0; i < LENGTH(bug->kernels) && bug->kernels[i]; i++) {
        const char *name = kernel_name(ts, bug->kernels[i]);
        list = list ? TEXT(ts, "%s; %s", list, name) : name;
    }
    if (bug->type == BUG_DIFFERENCE)
        return list ? TEXT(ts, "the last kernels launched, latest first: %s", list) : NULL;
    const char *when = bug->type == BUG_OVERRUN ? "while it lived" : "since its free";
    if (!list)
        return bug->launches ? NULL : TEXT(ts, "no kernel was launched %s", when);
    return TEXT(ts, "%s launched %s, latest first: %s", typeset_count(ts, bug->launches, "kernel"),
                when, list);
}

const char *hunt_on_reason(const struct hunt *hunt, enum unchecked_reason reason)
{
    switch (reason) {
    case UNCHECKED_KIND:
        return hunt->guards
                   ? "only cudaMalloc and cuMemAlloc get a guard, and cudaFreeAsync skips it"
                   : "not device or managed memory, or freed in stream order";
    case UNCHECKED_NO_ROOM:
        return "no guard: the pool was off, a stream capture was open, or memory was short";
    case UNCHECKED_BUSY:
        return "not read: a stream capture was open, the GPU was busy or had faulted, or at exit";
    default:
        return "never freed, so never hashed";
    }
}

static const char *count_bugs(struct typesetter *ts, const struct hunt *hunt)
{
    static const char *const nouns[BUG_TYPES][2] = {
        {"overrun", "overruns"},
        {"write after free", "writes after free"},
        {"copy past a block's end", "copies past a block's end"},
        {"copy of freed memory", "copies of freed memory"},
        {"buffer that differs between runs", "buffers that differ between runs"},
    };
    uint64_t counts[BUG_TYPES] = {0};
    for (size_t i = 0; i < hunt->bugs.count; i++)
        count_add(&counts[hunt->bugs.items[i]->type], hunt->bugs.items[i]->count);
    const char *text = NULL;
    for (enum bug_type type = 0; type < BUG_TYPES; type++) {
        if (counts[type])
            text = TEXT(ts, "%s%s%s %s", text ? text : "", text ? ", " : "",
                        typeset_number(ts, counts[type]), nouns[type][counts[type] > 1]);
    }
    return text;
}

static const char *without_bugs(struct typesetter *ts, const struct hunt *hunt)
{
    const struct comparison *comparison = &hunt->comparison;
    const char *other = hunt->suppressed.count ? "other " : "";
    if (comparison->runs && !comparison->compared)
        return "the runs have no digest in common, so nothing was compared";
    if (comparison->runs)
        return TEXT(ts, "no %sdifference in %s over %s", other,
                    typeset_count(ts, comparison->compared, "buffer"),
                    typeset_count(ts, comparison->runs, "run"));
    if (hunt->guarded)
        return TEXT(ts, "no %sstray write in %s", other,
                    typeset_count(ts, hunt->guarded, "guarded block"));
    if (hunt->hashed)
        return TEXT(ts, "recorded %s, compared none", typeset_count(ts, hunt->hashed, "digest"));
    return hunt->guards ? "no block's guard was checked" : "no buffer was hashed";
}

const char *hunt_verdict(struct typesetter *ts, const char **colour)
{
    const struct hunt *hunt = &ts->model->hunt;
    if (!hunt_is_on(hunt))
        return NULL;
    *colour = ts->red;
    if (hunt->bugs.count)
        return count_bugs(ts, hunt);

    const char *text = without_bugs(ts, hunt);
    uint64_t missed = hunt->unchecked_total;
    count_add(&missed, hunt->comparison.runs ? hunt->comparison.over_limit : hunt->over_limit);
    count_add(&missed, hunt->comparison.unpaired);
    bool whole = !missed && !hunt->idle_processes && (hunt->guarded || hunt->comparison.compared);
    *colour = whole ? ts->green : ts->yellow;
    if (hunt->suppressed.count)
        text = TEXT(ts, "%s suppressed, %s", typeset_count(ts, hunt->suppressed.count, "finding"),
                    text);
    return missed ? TEXT(ts, "%s, %s unchecked", text, typeset_number(ts, missed)) : text;
}

const char *hunt_on_gaps(struct typesetter *ts)
{
    const struct hunt *hunt = &ts->model->hunt;
    uint64_t counts[UNCHECKED_REASONS] = {0};
    for (size_t i = 0; i < hunt->unchecked.count; i++)
        count_add(&counts[hunt->unchecked.items[i]->reason], hunt->unchecked.items[i]->count);
    const char *text = NULL;
    for (enum unchecked_reason reason = 0; reason < UNCHECKED_REASONS; reason++) {
        if (counts[reason])
            text = TEXT(ts, "%s %s (%s)", text ? TEXT(ts, "%s,", text) : "not checked:",
                        typeset_count(ts, counts[reason], "buffer"), hunt_on_reason(hunt, reason));
    }
    return text;
}

static void remark(struct typesetter *ts, remarks *list, uint64_t count, const char *text)
{
    if (count)
        PUSH(*list, TEXT(ts, "%s %s", typeset_count(ts, count, "buffer"), text));
}

remarks hunt_remarks(struct typesetter *ts)
{
    const struct hunt *hunt = &ts->model->hunt;
    const struct comparison *comparison = &hunt->comparison;
    remarks list = {0};
    if (!hunt_is_on(hunt))
        return list;
    remark(ts, &list, comparison->pointers,
           "differed only in words that look like pointers, which is normal");
    remark(ts, &list, comparison->scratch,
           "of a library's own scratch memory differed, which is normal");
    remark(ts, &list, comparison->reordered,
           "changed places with others from the same line, which is normal with threads");
    remark(ts, &list, comparison->unpaired, "had no partner in the other run to compare with");
    remark(ts, &list, comparison->runs ? comparison->over_limit : hunt->over_limit,
           TEXT(ts, "came after the limit of %s digests a process, and went unchecked",
                typeset_number(ts, CAPTURE_MAX_DIGESTS)));
    if (hunt->idle_processes)
        PUSH(list,
             TEXT(ts, "%zu of the processes ran without GPUSHIM_CHECK", hunt->idle_processes));
    if (hunt->by_copies)
        PUSH(list,
             "no module could be loaded, so the check read memory by copies, which is slower");
    return list;
}

size_t bug_stacks(const struct bug *bug, struct captioned_stack stacks[BUG_STACKS])
{
    const char *call = bug->type <= BUG_WRITE_AFTER_FREE ? "Launched"
                       : bug->type == BUG_DIFFERENCE     ? "Copied"
                                                         : "Refused";
    bool call_leads = bug->call && bug_stack(bug) == &bug->call->stack;
    size_t count = 0;
    if (call_leads)
        stacks[count++] = (struct captioned_stack){"call", call, &bug->call->stack};
    if (bug->site)
        stacks[count++] = (struct captioned_stack){"allocation", "Allocated", &bug->site->stack};
    if (bug->freed)
        stacks[count++] = (struct captioned_stack){"free", "Freed", &bug->freed->stack};
    if (bug->call && !call_leads)
        stacks[count++] = (struct captioned_stack){"call", call, &bug->call->stack};
    return count;
}
