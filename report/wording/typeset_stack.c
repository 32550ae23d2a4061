/* A stack in the text report. */
#include "wording/typeset.h"

#include "base/printable.h"

enum {
    FUNCTION_WIDTH = 52
};

typedef VECTOR(size_t) indices;

/* The call that the headline made, the headline, and those of its callers that tell something. */
static indices pick_frames(struct page *page, const struct stack *stack, size_t most, size_t *cut)
{
    indices picked = {0};
    *cut = 0;
    for (size_t i = 0; i < stack->end; i++) {
        bool near =
            i == stack->headline || (i + 1 == stack->headline && stack->frames.items[i]->function);
        if (!page->view->all && !near && (i < stack->headline || !stack_tells(stack, i)))
            continue;
        /* One more frame takes no more room than saying that it was left out. */
        if (page->view->all || picked.count < most || (i + 1 == stack->end && !*cut))
            PUSH(picked, i);
        else
            ++*cut;
    }
    return picked;
}

size_t page_stack(struct page *page, const struct stack *stack, size_t most)
{
    size_t cut, width = 0;
    indices picked = pick_frames(page, stack, most, &cut);
    if (picked.count == 1 && !cut)
        picked.count = 0;
    for (size_t i = 0; i < picked.count; i++) {
        const struct frame *frame = stack->frames.items[picked.items[i]];
        size_t own = printable_width(page_function(page, frame, FUNCTION_WIDTH));
        width = own > width && own <= FUNCTION_WIDTH ? own : width;
    }
    for (size_t i = 0; i < picked.count; i++) {
        const struct frame *frame = stack->frames.items[picked.items[i]];
        bool dim = picked.items[i] != stack->headline && !stack_tells(stack, picked.items[i]);
        fprintf(page->out, "%*s%s%s  %s%s\n", PAGE_STACK_INDENT, "", dim ? page->dim : "",
                page_pad(page, page_function(page, frame, FUNCTION_WIDTH), width),
                page_place(page, frame, PAGE_WIDTH - PAGE_STACK_INDENT - 2 - width),
                dim ? page->plain : "");
    }
    if (cut) {
        fprintf(page->out, "%*s", PAGE_STACK_INDENT - 2, "");
        page_omit(page, page_count(page, cut, "more caller"));
    } else if (stack->truncated && stack->end == stack->frames.count) {
        fprintf(page->out, "%*s%s... cut at GPUSHIM_STACK_DEPTH%s\n", PAGE_STACK_INDENT, "",
                page->dim, page->plain);
    }
    free(picked.items);
    return picked.count + (cut > 0);
}
