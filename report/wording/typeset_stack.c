#include "wording/typeset_stack.h"

#include "base/printable.h"

enum {
    FUNCTION_WIDTH = 52
};

typedef VECTOR(size_t) indices;

/* The call that the headline made, the headline, and its informative callers. */
static indices pick_frames(struct typesetter *ts, const struct stack *stack, size_t most,
                           size_t *cut)
{
    indices picked = {0};
    *cut = 0;
    for (size_t i = 0; i < stack->end; i++) {
        bool near =
            i == stack->headline || (i + 1 == stack->headline && stack->frames.items[i]->function);
        if (!ts->view->all && !near && (i < stack->headline || !stack_is_informative(stack, i)))
            continue;
        /* One more frame takes no more room than saying that it was left out. */
        if (ts->view->all || picked.count < most || (i + 1 == stack->end && !*cut))
            PUSH(picked, i);
        else
            ++*cut;
    }
    return picked;
}

size_t typeset_stack(struct typesetter *ts, const struct stack *stack, size_t most)
{
    size_t cut, width = 0;
    indices picked = pick_frames(ts, stack, most, &cut);
    if (picked.count == 1 && !cut)
        picked.count = 0;
    for (size_t i = 0; i < picked.count; i++) {
        const struct frame *frame = stack->frames.items[picked.items[i]];
        size_t own = printable_width(typeset_function(ts, frame, FUNCTION_WIDTH));
        width = own > width && own <= FUNCTION_WIDTH ? own : width;
    }
    for (size_t i = 0; i < picked.count; i++) {
        const struct frame *frame = stack->frames.items[picked.items[i]];
        bool dim =
            picked.items[i] != stack->headline && !stack_is_informative(stack, picked.items[i]);
        fprintf(ts->out, "%*s%s%s  %s%s\n", STACK_INDENT, "", dim ? ts->dim : "",
                typeset_pad(ts, typeset_function(ts, frame, FUNCTION_WIDTH), width),
                typeset_place(ts, frame, typeset_room(ts, STACK_INDENT + 2 + width)),
                dim ? ts->plain : "");
    }
    if (cut) {
        fprintf(ts->out, "%*s", STACK_INDENT - 2, "");
        typeset_omit(ts, typeset_count(ts, cut, "more caller"));
    } else if (stack->truncated && stack->end == stack->frames.count) {
        fprintf(ts->out, "%*s%s... cut at GPUSHIM_STACK_DEPTH%s\n", STACK_INDENT, "", ts->dim,
                ts->plain);
    }
    free(picked.items);
    return picked.count + (cut > 0);
}
