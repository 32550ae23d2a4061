#include "format/text/hunt.h"

#include "wording/hunt_words.h"
#include "wording/typeset_stack.h"

#include <ctype.h>

enum {
    USUAL_BUGS = 4,
    USUAL_FRAMES = 3,
    USUAL_UNCHECKED = 4,
};

static const char *capital(struct typesetter *ts, const char *text)
{
    return TEXT(ts, "%c%s", toupper((unsigned char)*text), text + 1);
}

static void print_bug(struct typesetter *ts, const struct bug *bug)
{
    static const char *const labels[BUG_TYPES] = {"Overrun", "After free", "Bad copy", "Bad copy",
                                                  "Difference"};
    typeset_field(ts, ts->bold, labels[bug->type], capital(ts, hunt_on_bug(ts, bug)));
    const char *kernels = hunt_on_kernels(ts, bug);
    if (kernels)
        typeset_field(ts, "", "", capital(ts, kernels));
    struct captioned_stack stacks[BUG_STACKS];
    for (size_t i = 0, count = bug_stacks(bug, stacks); i < count; i++) {
        fprintf(ts->out, "    %s in %s\n", stacks[i].caption,
                typeset_frame(ts, stack_headline(stacks[i].stack), typeset_room(ts, 17)));
        typeset_stack(ts, stacks[i].stack, USUAL_FRAMES);
    }
}

void section_bugs(struct typesetter *ts)
{
    const struct hunt *hunt = &ts->model->hunt;
    size_t count = hunt->bugs.count, rows = typeset_limit(ts, count, USUAL_BUGS);
    if (count)
        typeset_heading(ts, ts->red, "Findings");
    for (size_t i = 0; i < rows; i++)
        print_bug(ts, hunt->bugs.items[i]);
    if (rows < count)
        typeset_omit(ts, typeset_count(ts, count - rows, "more finding"));
}

static void print_unchecked(struct typesetter *ts, const struct unchecked *item)
{
    const struct stack *stack = item->site   ? &item->site->stack
                                : item->call ? &item->call->stack
                                             : &(struct stack){0};
    const char *noun = item->site ? TEXT(ts, "%s block", kinds[item->site->kind].name) : "buffer";
    const char *head = TEXT(ts, "  %s from ", typeset_count(ts, item->count, noun));
    typeset_row(ts, head, typeset_frame(ts, stack_headline(stack), typeset_room(ts, strlen(head))));
    fprintf(ts->out, "%*s(%s)\n", STACK_INDENT, "", hunt_on_reason(&ts->model->hunt, item->reason));
    typeset_stack(ts, stack, USUAL_FRAMES);
}

void section_unchecked(struct typesetter *ts)
{
    const struct hunt *hunt = &ts->model->hunt;
    size_t count = hunt->unchecked.count, rows = typeset_limit(ts, count, USUAL_UNCHECKED);
    if (count)
        typeset_heading(ts, ts->yellow, "Not checked");
    for (size_t i = 0; i < rows; i++)
        print_unchecked(ts, hunt->unchecked.items[i]);
    if (rows < count)
        typeset_omit(ts, typeset_count(ts, count - rows, "more place"));
}

void section_hunt_remarks(struct typesetter *ts)
{
    const struct hunt *hunt = &ts->model->hunt;
    size_t count = hunt->suppressed.count, rows = typeset_limit(ts, count, USUAL_BUGS);
    for (size_t i = 0; i < rows; i++) {
        const struct bug *bug = hunt->suppressed.items[i];
        typeset_field(ts, "", "Suppressed",
                      TEXT(ts, "by %s:%s: %s", bug_names[bug->type], bug->rule->pattern,
                           hunt_on_bug(ts, bug)));
    }
    if (rows < count)
        typeset_omit(ts, typeset_count(ts, count - rows, "more suppressed finding"));
    remarks list = hunt_remarks(ts);
    for (size_t i = 0; i < list.count; i++)
        typeset_field(ts, "", "Note", list.items[i]);
    free(list.items);
}
