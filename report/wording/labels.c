#include "wording/labels.h"

#include "base/printable.h"
#include "base/progress.h"
#include "symbols/instances.h"
#include "wording/repository.h"

#include <inttypes.h>

enum {
    NEIGHBOURS = 32, /* on each side, that a site's stack is compared with */
    MAX_CALLERS = 3,
    MAX_NAME = 160,
};

const char *label_process(struct typesetter *ts, const struct process *process)
{
    return process->rank >= 0 ? TEXT(ts, "rank %d", process->rank)
                              : TEXT(ts, "pid %" PRIu32, process->pid);
}

const char *label_pool(struct typesetter *ts, const char *name)
{
    return TEXT(ts, "%s's pool", name);
}

const char *label_memory(struct typesetter *ts, const struct site *site)
{
    const char *kind =
        site->kind == CAPTURE_DEVICE || !kind_is_block(site->kind) ? "" : kinds[site->kind].name;
    if (site->pool)
        kind = TEXT(ts, "in %s", label_pool(ts, site->pool));
    if (!site->devices.count || !typeset_names_devices(ts))
        return kind;
    const char *devices = site->devices.count > 1
                              ? typeset_count(ts, site->devices.count, "GPU")
                              : TEXT(ts, "GPU %" PRId64, site->devices.items[0]);
    return TEXT(ts, "%s%s%s", kind, *kind ? ", " : "", devices);
}

const char *label_misuse(enum capture_misuse misuse)
{
    static const char *const misuses[] = {
        [CAPTURE_FREED_TWICE] = "Double free",
        [CAPTURE_FREED_INSIDE] = "Free of an address inside a block",
        [CAPTURE_FREED_WRONGLY] = "Free by the wrong call",
        [CAPTURE_FREED_RECLAIMED] = "Free after the context ended",
        [CAPTURE_FREED_UNKNOWN] = "Free of an unknown address",
    };
    return misuses[misuse];
}

/* Relative to the repository, since findings are read on a code host. */
const char *label_place(struct typesetter *ts, const struct stack *stack)
{
    const struct frame *frame = stack_headline(stack);
    if (!frame || !frame->file)
        return typeset_frame(ts, frame, LINE_WIDTH);
    char *path = ts->view->root ? repository_path(ts->view->root, frame->file)
                                : copy(base_name(frame->file));
    return TEXT(ts, "%s at %s:%d", frame->short_name, path ? typeset_keep(ts, path) : frame->file,
                frame->line);
}

const char *label_refusals(struct typesetter *ts, struct site *const *sites, size_t count,
                           bool in_doubt)
{
    const struct refusal *first = NULL;
    uint64_t here = 0, elsewhere = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < sites[i]->refusals.count; j++) {
            const struct refusal *each = &sites[i]->refusals.items[j];
            if (each->in_doubt != in_doubt)
                continue;
            first = first ? first : each;
            bool alike = each->code == first->code &&
                         stack_hash_places(0, &each->stack) == stack_hash_places(0, &first->stack);
            count_add(alike ? &here : &elsewhere, each->amount.blocks);
        }
    }
    if (!first)
        return NULL;
    const char *place = label_place(ts, &first->stack);
    const char *text = in_doubt ? TEXT(ts, "in doubt: %s may have freed %s at exit", place,
                                       typeset_number(ts, here))
                                : TEXT(ts, "%s refused with error %u in %s",
                                       typeset_count(ts, here, "free"), first->code, place);
    return elsewhere ? TEXT(ts, "%s, and %s elsewhere", text, typeset_number(ts, elsewhere)) : text;
}

static int by_label(const void *left, const void *right)
{
    const char *const *a = *(const char *const *const *)left, *const *b = *(
                                                                  const char *const *const *)right;
    int order = strcmp(*a, *b);
    return order ? order : COMPARE(a, b);
}

/* For each label: its number, from 1, among those equal to it, or 0 if it is unique. */
static size_t *number_repeats(const char **labels, size_t count)
{
    size_t *numbers = allocate(count, sizeof *numbers);
    const char ***sorted = allocate(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &labels[i];
    sort(sorted, count, sizeof *sorted, by_label);
    for (size_t i = 1; i < count; i++) {
        size_t *previous = &numbers[sorted[i - 1] - labels];
        if (strcmp(*sorted[i - 1], *sorted[i]) != 0)
            continue;
        *previous += !*previous;
        numbers[sorted[i] - labels] = *previous + 1;
    }
    free(sorted);
    return numbers;
}

/* How many frames, from the headlines outwards, read the same in both stacks. */
static size_t common_frames(const struct stack *a, const struct stack *b)
{
    size_t count = 0;
    while (a->headline + count < a->end && b->headline + count < b->end &&
           frames_alike(a->frames.items[a->headline + count], b->frames.items[b->headline + count]))
        count++;
    return count;
}

/* Where a program allocates through one helper, many sites have the same headline. This names the
 * callers at which the stack differs from the others'. */
static const char *telling_callers(struct typesetter *ts, const struct stack *stack,
                                   struct site *const *others, size_t count, size_t width)
{
    bool *parts = allocate(stack->end + 1, sizeof *parts), due = false;
    for (size_t i = 0; i < count; i++)
        parts[stack->headline + common_frames(stack, &others[i]->stack)] |= !others[i]->fills;
    const char *text = "";
    for (size_t i = stack->headline + 1, named = 0; i < stack->end && named < MAX_CALLERS; i++) {
        const struct frame *caller = stack->frames.items[i];
        due |= parts[i];
        if (!due || !stack_is_informative(stack, i))
            continue;
        bool by_place = !caller->function || (caller->file && caller->role == ROLE_PROGRAM);
        text = TEXT(ts, "%s from %s", text,
                    (by_place ? typeset_place : typeset_function)(ts, caller, width));
        due = false;
        named++;
    }
    free(parts);
    return text;
}

/* `others` are the sites around it in the list, and may include it. */
static const char *label_site(struct typesetter *ts, const struct site *site,
                              struct site *const *others, size_t count, size_t width)
{
    const struct frame *headline = stack_headline(&site->stack),
                       *callee = stack_callee(&site->stack);
    const char *memory = label_memory(ts, site), *text = typeset_frame(ts, headline, width),
               *via = "";
    if (site->fills)
        return TEXT(ts, "%s itself%s", label_pool(ts, site->fills),
                    *memory ? TEXT(ts, " [%s]", memory) : "");
    bool ambiguous = false;
    for (size_t i = 0; headline && i < count; i++) {
        if (others[i]->fills)
            continue;
        const struct stack *other = &others[i]->stack;
        size_t common = common_frames(&site->stack, other);
        if (!common)
            ambiguous |= !strcmp(text, typeset_frame(ts, stack_headline(other), width));
        else if (callee && callee != stack_callee(other) &&
                 site->stack.headline + common == site->stack.end)
            via = TEXT(ts, " via %s", typeset_function(ts, callee, width));
    }
    return TEXT(ts, "%s%s%s%s", ambiguous ? typeset_frame(ts, headline, UNLIMITED) : text, via,
                telling_callers(ts, &site->stack, others, count, width / 3),
                *memory ? TEXT(ts, " [%s]", memory) : "");
}

const char **label_sites(struct typesetter *ts, struct site *const *sites, size_t count,
                         size_t width, bool with_ranges)
{
    const char **labels = allocate(count, sizeof *labels);
    FOR_WITH_PROGRESS (i, count, "naming sites") {
        size_t first = count_less(i, NEIGHBOURS),
               end = i + NEIGHBOURS < count ? i + NEIGHBOURS : count;
        size_t mark = typeset_mark(ts);
        char *label = copy(label_site(ts, sites[i], sites + first, end - first, width));
        typeset_forget(ts, mark);
        labels[i] = typeset_keep(ts, label);
        if (with_ranges && sites[i]->range && !sites[i]->fills)
            labels[i] = TEXT(ts, "%s in \"%s\"", label,
                             typeset_fit(ts, sites[i]->range, MAX_NAME, MAX_NAME / 2));
    }
    /* The amount beside a label says what kind of object it is, and so tells it apart too. */
    const char **rows = allocate(count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = kind_is_block(sites[i]->kind)
                      ? labels[i]
                      : TEXT(ts, "%s\n%d %d", labels[i], sites[i]->kind, sites[i]->cause);
    size_t *numbers = number_repeats(rows, count);
    free(rows);
    for (size_t i = 0; i < count; i++) {
        if (numbers[i])
            labels[i] = TEXT(ts, "%s (site %.6s)", labels[i], sites[i]->id);
    }
    free(numbers);
    return labels;
}

const char **label_groups(struct typesetter *ts, const struct grouping *by, const group_list *list,
                          size_t count, size_t width)
{
    struct site **sites = allocate(count, sizeof *sites);
    for (size_t i = 0; i < count; i++)
        sites[i] = list->items[i].sites.items[0];
    bool of_sites = by == &grouping_site || by == &grouping_look;
    const char **labels =
        of_sites ? label_sites(ts, sites, count, width, true) : allocate(count, sizeof *labels);
    for (size_t i = 0; !of_sites && i < count; i++) {
        const char *name = list->items[i].name;
        labels[i] = sites[i]->fills            ? TEXT(ts, "%s itself", label_pool(ts, name))
                    : !name                    ? TEXT(ts, "(no %s)", by->name)
                    : by == &grouping_function ? name
                                               : typeset_path(ts, name, UNLIMITED);
    }
    if (by == &grouping_function)
        label_functions(ts, labels, count, count);
    free(sites);
    return labels;
}

void label_functions(struct typesetter *ts, const char **names, size_t count, size_t shown)
{
    strings labels = instances_name(names, count, shown);
    for (size_t i = 0; i < shown; i++)
        names[i] = typeset_fit(ts, typeset_keep(ts, labels.items[i]), MAX_NAME, MAX_NAME / 2);
    free(labels.items);
    label_repeats(ts, names, shown);
}

void label_repeats(struct typesetter *ts, const char **labels, size_t count)
{
    size_t *numbers = number_repeats(labels, count);
    for (size_t i = 0; i < count; i++) {
        if (numbers[i])
            labels[i] = TEXT(ts, "%s (#%zu)", labels[i], numbers[i]);
    }
    free(numbers);
}
