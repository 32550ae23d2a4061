/* The JSON report. It holds everything, so each long list is written an item at a time. */
#include "format/json/hunt.h"
#include "format/json/parts.h"
#include "format/json/stack.h"
#include "format/json/timings.h"
#include "format/writer.h"
#include "policy/baseline.h"
#include "wording/verdict.h"

/* So that a report can serve as a baseline, and as one side of a diff. */
static json_t *with_origin(json_t *object, const struct stack *stack)
{
    struct tally tally = tally_of_stack("", stack);
    baseline_put_origin(object, &tally);
    tally_free(&tally);
    put_stack(object, stack);
    return object;
}

static void emit_groups(struct emitter *emitter, const struct model *model,
                        const struct grouping *by)
{
    group_list list = groups_gather(model, by);
    emit_value(emitter, "by", json_string(by->name));
    EMIT_LIST(emitter, "groups", i, list.count, group_json(&list.items[i]));
    groups_free(&list);
}

static void emit_gate(struct emitter *emitter, struct typesetter *ts, const struct gate *gate)
{
    const char *colour;
    emit_open(emitter, "gate", '{');
    emit_value(emitter, "passed", json_boolean(!gate->status && !gate->command_status));
    emit_value(emitter, "verdict", json_string(verdict_line(ts, &colour)));
    EMIT_LIST(emitter, "findings", i, gate->findings.count,
              finding_json(ts, &gate->findings.items[i]));
    emit_close(emitter, '}');
}

static void write_json(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    struct emitter *emitter = &(struct emitter){.out = out};
    struct site *const *sites = model->sites.items;
    struct bad_free *const *bad_frees = model->bad_frees.items;
    const struct hunt *hunt = &model->hunt;
    typeset_open(&ts, NULL, model, view);
    emit_open(emitter, NULL, '{');
    emit_members(emitter, overview_json(&ts));
    EMIT_LIST(emitter, "processes", i, model->processes.count,
              process_json(&model->processes.items[i]));
    EMIT_LIST(emitter, "sites", i, model->sites.count,
              with_origin(site_json(sites[i]), &sites[i]->stack));
    EMIT_LIST(emitter, "growth", i, model->growth.count, growth_json(&ts, &model->growth.items[i]));
    if (view->by)
        emit_groups(emitter, model, view->by);
    EMIT_LIST(emitter, "tests", i, model->tests.leaky.count,
              test_json(&model->tests.leaky.items[i]));
    EMIT_LIST(emitter, "kernels", i, model->kernels.count, kernel_json(model->kernels.items[i]));
    emit_value(emitter, "timings", timings_json(&model->timings));
    EMIT_LIST(emitter, "bad_frees", i, model->bad_frees.count,
              with_origin(bad_free_json(bad_frees[i]), &bad_frees[i]->stack));
    EMIT_LIST(emitter, "findings", i, hunt->bugs.count, bug_json(&ts, hunt->bugs.items[i]));
    emit_value(emitter, "hunt", hunt_json(&ts, hunt));
    emit_value(emitter, "suppressions", rules_json(model));
    if (view->gate)
        emit_gate(emitter, &ts, view->gate);
    emit_close(emitter, '}');
    typeset_close(&ts);
}

const struct format format_json = {"json", ".json", write_json};
