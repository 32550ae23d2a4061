#include "format/proposal.h"

#include "base/emit.h"
#include "wording/verdict.h"

#include <inttypes.h>

/* Whether the site could leak one day. The driver and the runtime take what they need at whichever
 * call comes first, which says nothing about that call. */
static bool is_sound(const struct site *site)
{
    return !site->leaked.blocks &&
           (kind_is_block(site->kind) || (kind_is_object(site->kind) && !site->owner.name));
}

static char *call_pattern(const struct frame *frame)
{
    const char *path = frame->file ? frame->file : frame->module->path, *name = base_name(path);
    const char *start = name == path ? "^" : "/";
    return frame->file ? compose("%s%s:%d$", start, name, frame->line)
                       : compose("%s%s+0x%" PRIx64 "$", start, name, frame->offset);
}

/* Without a name, the call's. */
static char *function_pattern(const struct frame *frame)
{
    return frame->short_name ? compose("^%s$", frame->short_name) : call_pattern(frame);
}

/* Sets of patterns are JSON objects. These take over the pattern. */
static void set_add(json_t *set, char *pattern)
{
    put(set, pattern, json_true());
    free(pattern);
}

static bool set_has(const json_t *set, char *pattern)
{
    bool found = json_object_get(set, pattern);
    free(pattern);
    return found;
}

/* The patterns that are too general for a rule, since they would hide future leaks too: main, and
 * whatever sites without leaks pass through. */
static json_t *shared_patterns(const struct model *model)
{
    json_t *set = must(json_pack("{sbsbsb}", "^main$", 1, "^<module>$", 1, "^<lambda>$", 1));
    FOR_WITH_PROGRESS (i, model->sites.count, "choosing rules") {
        const struct site *site = model->sites.items[i];
        for (size_t j = 0; is_sound(site) && j < site->stack.frames.count; j++) {
            set_add(set, function_pattern(site->stack.frames.items[j]));
            set_add(set, call_pattern(site->stack.frames.items[j]));
        }
    }
    return set;
}

/* The innermost function that only leaks pass through. Failing that, the innermost such call. */
static char *pattern_for(const json_t *shared, const struct stack *stack)
{
    for (size_t i = stack->headline; i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        if (i > stack->headline && !stack_is_informative(stack, i))
            continue;
        if (!set_has(shared, function_pattern(frame)))
            return function_pattern(frame);
        if (!set_has(shared, call_pattern(frame)))
            return call_pattern(frame);
    }
    return call_pattern(stack_headline(stack));
}

static bool is_covered(const json_t *written, const struct stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        if (set_has(written, function_pattern(stack->frames.items[i])) ||
            set_has(written, call_pattern(stack->frames.items[i])))
            return true;
    }
    return false;
}

void proposal_write(FILE *out, const struct model *model, const struct view *view,
                    const struct suppressions *present)
{
    struct typesetter ts;
    json_t *shared = shared_patterns(model), *written = json_object();
    const struct gate *gate = view->gate;
    typeset_open(&ts, out, model, view);
    FOR_WITH_PROGRESS (i, gate->findings.count, "writing rules") {
        const struct finding *finding = &gate->findings.items[i];
        for (size_t j = 0; finding->type == FINDING_LEAK && j < finding->tally->sites.count; j++) {
            const struct stack *stack = &finding->tally->sites.items[j]->stack;
            if (!stack->frames.count || is_covered(written, stack) ||
                suppressions_match(present, stack))
                continue;
            char *pattern = pattern_for(shared, stack);
            fprintf(out, "\n# %s\nleak:%s\n", verdict_on_finding(&ts, finding), pattern);
            set_add(written, pattern);
        }
    }
    json_decref(shared);
    json_decref(written);
    typeset_close(&ts);
}
