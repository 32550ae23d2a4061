#include "format/proposal.h"

#include "wording/verdict.h"

#include <inttypes.h>

/* Whether the site could leak one day. The driver and the runtime take what they need at whichever
 * call comes first, which says nothing about that call. */
static bool is_sound(const struct site *site)
{
    return !site->leaked.blocks &&
           (kind_is_block(site->kind) || (kind_is_object(site->kind) && !site->owner.name));
}

/* Whether the function is too general for a rule, which would hide future leaks too: main, or one
 * that sites without leaks pass through. */
static bool is_shared(const struct model *model, const char *name)
{
    for (size_t i = 0; i < model->sites.count; i++) {
        const struct site *site = model->sites.items[i];
        for (size_t j = 0; is_sound(site) && j < site->stack.frames.count; j++) {
            const char *other = site->stack.frames.items[j]->short_name;
            if (other && !strcmp(other, name))
                return true;
        }
    }
    return !strcmp(name, "main") || !strcmp(name, "<module>") || !strcmp(name, "<lambda>");
}

static bool is_shared_call(const struct model *model, const struct frame *frame)
{
    for (size_t i = 0; i < model->sites.count; i++) {
        const struct site *site = model->sites.items[i];
        for (size_t j = 0; is_sound(site) && j < site->stack.frames.count; j++) {
            if (frames_alike(site->stack.frames.items[j], frame))
                return true;
        }
    }
    return false;
}

static char *call_pattern(const struct frame *frame)
{
    const char *path = frame->file ? frame->file : frame->module->path, *name = base_name(path);
    const char *start = name == path ? "^" : "/";
    return frame->file ? compose("%s%s:%d$", start, name, frame->line)
                       : compose("%s%s+0x%" PRIx64 "$", start, name, frame->offset);
}

/* The innermost function that only leaks pass through. Failing that, the innermost such call. */
static char *pattern_for(const struct model *model, const struct stack *stack)
{
    for (size_t i = stack->headline; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (i > stack->headline && !stack_is_informative(stack, i))
            continue;
        if (frame->short_name && !is_shared(model, frame->short_name))
            return compose("^%s$", frame->short_name);
        if (!is_shared_call(model, frame))
            return call_pattern(frame);
    }
    return call_pattern(stack_headline(stack));
}

void proposal_write(FILE *out, const struct model *model, const struct view *view,
                    const struct suppressions *present)
{
    struct typesetter ts;
    struct suppressions written = {0};
    const struct gate *gate = view->gate;
    typeset_open(&ts, out, model, view);
    for (size_t i = 0; i < gate->findings.count; i++) {
        const struct finding *finding = &gate->findings.items[i];
        for (size_t j = 0; finding->type == FINDING_LEAK && j < finding->tally->sites.count; j++) {
            const struct stack *stack = &finding->tally->sites.items[j]->stack;
            if (!stack->frames.count || suppressions_match(present, stack) ||
                suppressions_match(&written, stack))
                continue;
            char *pattern = pattern_for(model, stack);
            fprintf(out, "\n# %s\nleak:%s\n", verdict_on_finding(&ts, finding), pattern);
            PUSH(written.patterns, pattern);
        }
    }
    suppressions_free(&written);
    typeset_close(&ts);
}
