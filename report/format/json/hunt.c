#include "format/json/hunt.h"

#include "format/json/stack.h"
#include "wording/hunt_words.h"

static const char *const reason_names[UNCHECKED_REASONS] = {
    [UNCHECKED_KIND] = "kind",
    [UNCHECKED_NO_ROOM] = "no_guard",
    [UNCHECKED_BUSY] = "busy",
    [UNCHECKED_NEVER_FREED] = "never_freed",
};

static json_t *stack_json(const struct stack *stack)
{
    json_t *object = json_object();
    put_stack(object, stack);
    return object;
}

static void put_stacks(json_t *object, const struct bug *bug)
{
    put(object, "allocation", json_null());
    put(object, "free", json_null());
    put(object, "call", json_null());
    struct captioned_stack stacks[BUG_STACKS];
    size_t count = bug_stacks(bug, stacks);
    for (size_t i = 0; i < count; i++)
        put(object, stacks[i].key, stack_json(stacks[i].stack));
    put_stack(object, count ? stacks[0].stack : &(struct stack){0});
}

json_t *bug_json(struct typesetter *ts, const struct bug *bug)
{
    json_t *object = json_object(), *kernels = json_array();
    bool differs = bug->type == BUG_DIFFERENCE;
    put_text(object, "type", bug_names[bug->type]);
    put_text(object, "message", hunt_on_bug(ts, bug));
    put_number(object, "count", bug->count);
    put_number(object, "pid", ts->model->processes.items[bug->process].pid);
    put_text(object, "site", bug->site ? bug->site->id : NULL);
    put_known(object, "size", bug->size, (json_int_t)bug->size);
    put_known(object, "offset", bug->size && !differs, (json_int_t)bug->offset);
    put_known(object, "length", bug->length, (json_int_t)bug->length);
    put_known(object, "ordinal", differs, (json_int_t)bug->ordinal);
    put_known(object, "launches", !differs, (json_int_t)bug->launches);
    for (size_t i = 0; i < LENGTH(bug->kernels) && bug->kernels[i]; i++)
        append(kernels, json_string(bug->kernels[i]->name));
    put(object, "kernels", kernels);
    put_text(object, "culprit", bug->culprit ? bug->culprit->name : NULL);
    if (bug->rule)
        put_text(object, "suppression", bug->rule->pattern);
    put_stacks(object, bug);
    return object;
}

static json_t *bugs_json(struct typesetter *ts, struct bug *const *bugs, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        append(list, bug_json(ts, bugs[i]));
    return list;
}

static json_t *unchecked_json(const struct hunt *hunt, const struct unchecked *item)
{
    json_t *object = json_object();
    put_text(object, "reason", reason_names[item->reason]);
    put_text(object, "message", hunt_on_reason(hunt, item->reason));
    put_number(object, "count", item->count);
    put_text(object, "site", item->site ? item->site->id : NULL);
    put(object, "call", item->call ? stack_json(&item->call->stack) : json_null());
    return object;
}

static json_t *comparison_json(const struct comparison *comparison)
{
    if (!comparison->runs)
        return json_null();
    json_t *object = json_object();
    put_number(object, "runs", comparison->runs);
    put_number(object, "compared", comparison->compared);
    put_number(object, "unpaired", comparison->unpaired);
    put_number(object, "pointers", comparison->pointers);
    put_number(object, "scratch", comparison->scratch);
    put_number(object, "reordered", comparison->reordered);
    return object;
}

json_t *hunt_json(struct typesetter *ts, const struct hunt *hunt)
{
    if (!hunt_is_on(hunt))
        return json_null();
    json_t *object = json_object(), *unchecked = json_array(), *notes = json_array();
    const char *colour;
    put_text(object, "check", !hunt->guards ? "digest" : hunt->digests ? "both" : "guard");
    put_text(object, "verdict", hunt_verdict(ts, &colour));
    put(object, "by_copies", json_boolean(hunt->by_copies));
    put_number(object, "guarded_blocks", hunt->guarded);
    put_number(object, "digests", hunt->hashed);
    put_number(object, "digests_over_limit", hunt->over_limit);
    put(object, "comparison", comparison_json(&hunt->comparison));
    for (size_t i = 0; i < hunt->unchecked.count; i++)
        append(unchecked, unchecked_json(hunt, hunt->unchecked.items[i]));
    put(object, "unchecked", unchecked);
    put(object, "suppressed", bugs_json(ts, hunt->suppressed.items, hunt->suppressed.count));
    remarks list = hunt_remarks(ts);
    for (size_t i = 0; i < list.count; i++)
        append(notes, json_string(list.items[i]));
    free(list.items);
    put(object, "notes", notes);
    return object;
}

void hunt_put_json(json_t *root, const struct model *model, const struct view *view)
{
    const struct hunt *hunt = &model->hunt;
    struct typesetter ts;
    typeset_open(&ts, NULL, model, view);
    put(root, "findings", bugs_json(&ts, hunt->bugs.items, hunt->bugs.count));
    put(root, "hunt", hunt_json(&ts, hunt));
    typeset_close(&ts);
}
