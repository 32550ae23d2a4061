#include "wording/labels.h"

#include "base/printable.h"
#include "wording/repository.h"

#include <ctype.h>
#include <inttypes.h>

const char *label_process(struct typesetter *ts, const struct process *process)
{
    return process->rank >= 0 ? TEXT(ts, "rank %d", process->rank)
                              : TEXT(ts, "pid %" PRIu32, process->pid);
}

const char *label_memory(struct typesetter *ts, const struct site *site)
{
    const char *kind = site->kind == CAPTURE_DEVICE ? "" : kinds[site->kind].name;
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
        [CAPTURE_FREED_INSIDE] = "Free of an inner address",
        [CAPTURE_FREED_WRONGLY] = "Free by the wrong call",
        [CAPTURE_FREED_RECLAIMED] = "Free after the context ended",
        [CAPTURE_FREED_UNKNOWN] = "Free of an unknown address",
    };
    return misuses[misuse];
}

/* A finding is read on a code host, far from our current directory. */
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

/* How many frames, from the headlines outwards, read the same in both stacks. */
static size_t common_frames(const struct stack *a, const struct stack *b)
{
    size_t count = 0;
    while (a->headline + count < a->end && b->headline + count < b->end &&
           frames_alike(a->frames.items[a->headline + count], b->frames.items[b->headline + count]))
        count++;
    return count;
}

/* Where a program allocates through one helper, every site has the same headline. This finds the
 * caller that tells a site from its neighbours, or NULL. */
static const struct frame *telling_caller(struct site *const *sites, size_t count, size_t index)
{
    enum {
        NEIGHBOURS = 32
    };
    const struct stack *stack = &sites[index]->stack;
    size_t depth = 0;
    for (size_t i = index > NEIGHBOURS ? index - NEIGHBOURS : 0;
         i < count && i <= index + NEIGHBOURS; i++) {
        size_t common = common_frames(stack, &sites[i]->stack);
        if (common > depth && stack->headline + common < stack->end)
            depth = common;
    }
    for (size_t i = stack->headline + depth; depth && i < stack->end; i++) {
        if (stack_is_informative(stack, i))
            return stack->frames.items[i];
    }
    return NULL;
}

const char *label_site(struct typesetter *ts, struct site *const *sites, size_t count, size_t index,
                       size_t width)
{
    const char *suffix = label_memory(ts, sites[index]);
    if (*suffix)
        suffix = TEXT(ts, " [%s]", suffix);
    const struct frame *caller = telling_caller(sites, count, index);
    if (caller) {
        size_t room = count_less(count_less(width, strlen(suffix)) * 2 / 5, strlen(" from"));
        const char *name = !caller->function || (caller->file && caller->role == ROLE_PROGRAM)
                               ? typeset_place(ts, caller, room)
                               : typeset_function(ts, caller, room);
        suffix = TEXT(ts, " from %s%s", name, suffix);
    }
    size_t used = printable_width(suffix);
    return TEXT(
        ts, "%s%s",
        typeset_frame(ts, stack_headline(&sites[index]->stack), used < width ? width - used : 0),
        suffix);
}

const char *label_site_in_range(struct typesetter *ts, struct site *const *sites, size_t count,
                                size_t index, size_t width)
{
    const char *range = sites[index]->range;
    if (!range)
        return label_site(ts, sites, count, index, width);
    range = TEXT(ts, " in \"%s\"", typeset_fit(ts, range, width / 4, width / 8));
    size_t room = count_less(width, printable_width(range));
    return TEXT(ts, "%s%s", label_site(ts, sites, count, index, room), range);
}

static const char *label_group(struct typesetter *ts, const struct grouping *by,
                               const struct group *group, size_t width)
{
    if (!group->name)
        return TEXT(ts, "(no %s)", by->name);
    if (by == &grouping_function)
        return typeset_function(ts, stack_headline(&group->sites.items[0]->stack), width);
    const char *name = group->name;
    if (ts->directory && starts_with(name, ts->directory))
        name += strlen(ts->directory);
    return typeset_fit(ts, name, width, width / 4);
}

const char **label_groups(struct typesetter *ts, const struct grouping *by, const group_list *list,
                          size_t count, size_t width)
{
    const char **labels = allocate(count, sizeof *labels);
    struct site **sites = allocate(count, sizeof *sites);
    for (size_t i = 0; i < count; i++)
        sites[i] = list->items[i].sites.items[0];
    for (size_t i = 0; i < count; i++)
        labels[i] = by == &grouping_site ? label_site_in_range(ts, sites, count, i, width)
                                         : label_group(ts, by, &list->items[i], width);
    free(sites);
    return labels;
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '#' || (c & 0x80);
}

/* The word of `name` in which it first differs from `other`, or the next one. */
static const char *first_difference(const char *name, const char *other)
{
    size_t at = 0;
    while (name[at] && name[at] == other[at])
        at++;
    if (in_word(name[at]) || in_word(other[at])) {
        while (at && in_word(name[at - 1]))
            at--;
    }
    return name + at;
}

/* Past the namespaces, if `at` starts a qualified name. Punctuation stands for itself. */
static const char *word_at(struct typesetter *ts, const char *at)
{
    for (;;) {
        size_t length = 0;
        while (in_word(at[length]))
            length++;
        if (!length || !starts_with(at + length, "::") || !in_word(at[length + 2]))
            return TEXT(ts, "%.*s", length ? (int)length : 1, at);
        at += length + 2;
    }
}

/* Instances of one template share a short name, so each gets the words that set it apart. */
const char *label_among(struct typesetter *ts, const char *const *names,
                        const char *const *short_names, size_t count, size_t index, size_t width)
{
    const char *name = names[index], *words = "";
    VECTOR(const char *) differences = {0};
    for (size_t i = 0; i < count; i++) {
        if (i != index && !strcmp(short_names[i], short_names[index]))
            PUSH(differences, first_difference(name, names[i]));
    }
    SORT(differences, compare_leading_key);
    for (size_t i = 0; i < differences.count; i++) {
        if (*differences.items[i] && (!i || differences.items[i] != differences.items[i - 1]))
            words =
                TEXT(ts, "%s%s%s", words, *words ? ", " : "", word_at(ts, differences.items[i]));
    }
    free(differences.items);
    if (*words)
        words = TEXT(ts, " [%s]", typeset_fit(ts, words, width / 2, 0));
    size_t used = printable_width(words);
    return TEXT(ts, "%s%s",
                typeset_fit(ts, short_names[index], used < width ? width - used : 0, width / 4),
                words);
}
