#include "format/html/data.h"

#include "format/html/excerpts.h"
#include "format/json/json.h"
#include "format/numbering.h"
#include "wording/amounts.h"
#include "wording/hunt_words.h"
#include "wording/labels.h"
#include "wording/verdict.h"

struct frame_table {
    json_t *numbers, *frames, *wanted_lines;
};

/* A "minor" frame is one that the HTML report folds away at first. */
static json_t *frame_index(struct frame_table *table, const struct stack *stack, size_t index,
                           json_t *object)
{
    const struct frame *frame = stack->frames.items[index];
    bool own = stack_role(stack, index) == ROLE_PROGRAM,
         minor = !stack_is_informative(stack, index);
    char key[32];
    uint64_t number;
    snprintf(key, sizeof key, "%p %d", (const void *)frame, minor);
    if (numbering_add(table->numbers, key, &number)) {
        put_text(object, "name", frame->short_name);
        put(object, "own", json_boolean(own));
        put(object, "minor", json_boolean(minor));
        append(table->frames, json_incref(object));
        if (own && frame->file)
            excerpts_want(table->wanted_lines, frame);
    }
    return json_integer((json_int_t)number);
}

static void share_frames(struct frame_table *table, json_t *owner, const struct stack *stack)
{
    const json_t *objects = json_object_get(owner, "frames");
    if (!objects || json_array_size(objects) != stack->frames.count)
        return;
    json_t *indexes = json_array();
    for (size_t i = 0; i < stack->end; i++)
        append(indexes, frame_index(table, stack, i, json_array_get(objects, i)));
    put(owner, "frames", indexes);
}

static json_t *item(const json_t *report, const char *list, size_t index)
{
    return json_array_get(json_object_get(report, list), index);
}

static void share_hunt_frames(struct frame_table *table, json_t *report, const struct hunt *hunt)
{
    for (size_t i = 0; i < hunt->bugs.count; i++) {
        struct captioned_stack stacks[BUG_STACKS];
        size_t count = bug_stacks(hunt->bugs.items[i], stacks);
        json_t *finding = item(report, "findings", i), *list = json_array();
        for (size_t j = 0; j < count; j++) {
            json_t *owner = json_object_get(finding, stacks[j].key);
            share_frames(table, owner, stacks[j].stack);
            put_text(owner, "caption", stacks[j].caption);
            append(list, json_string(stacks[j].key));
        }
        put(finding, "stacks", list);
    }
}

static void put_frames(json_t *report, const struct model *model, const struct view *view)
{
    struct frame_table table = {json_object(), json_array(), json_object()};
    uint64_t start_ns = 0;
    for (size_t i = 0; i < model->sites.count; i++)
        share_frames(&table, item(report, "sites", i), &model->sites.items[i]->stack);
    for (size_t i = 0; i < model->growth.count; i++)
        share_frames(&table, item(report, "growth", i), &model->growth.items[i].stack);
    for (size_t i = 0; i < model->bad_frees.count; i++)
        share_frames(&table, item(report, "bad_frees", i), &model->bad_frees.items[i]->stack);
    for (size_t i = 0; i < model->processes.count; i++) {
        const struct process *process = &model->processes.items[i];
        if (process->out_of_memory)
            share_frames(&table, json_object_get(item(report, "processes", i), "out_of_memory"),
                         &process->out_of_memory->stack);
        if (!i || process->start_ns < start_ns)
            start_ns = process->start_ns;
    }
    share_hunt_frames(&table, report, &model->hunt);
    put(report, "frame_table", table.frames);
    put(report, "sources", excerpts_read(table.wanted_lines, view->root, start_ns));
    json_decref(table.numbers);
}

static void put_verdict(struct typesetter *ts, json_t *report)
{
    const char *colour;
    put_text(report, "verdict", verdict_line(ts, &colour));
    put_text(report, "tone", colour == ts->red ? "bad" : colour == ts->green ? "good" : "unsure");
}

static void put_bad_frees(json_t *report, const struct model *model)
{
    for (size_t i = 0; i < model->bad_frees.count; i++) {
        const struct bad_free *bad = model->bad_frees.items[i];
        put_text(item(report, "bad_frees", i), "label", label_misuse(bad->misuse));
        put(item(report, "bad_frees", i), "in_baseline", json_boolean(bad->excused));
    }
}

/* Only a site that is not memory gets words of its own. */
static void put_site_words(struct typesetter *ts, json_t *report)
{
    for (size_t i = 0; i < ts->model->sites.count; i++) {
        const struct site *site = ts->model->sites.items[i];
        json_t *object = item(report, "sites", i);
        if (site->kind == CAPTURE_DRIVER)
            put_text(object, "purpose", words_cause(site->cause));
        if (kind_is_object(site->kind)) {
            put_text(object, "noun", kinds[site->kind].words);
            put_text(object, "plural", kinds[site->kind].plural);
            put_text(object, "release", words_release(ts, site));
        }
    }
}

static void put_refusals(struct typesetter *ts, json_t *report)
{
    for (size_t i = 0; i < ts->model->sites.count; i++) {
        struct site *const *site = &ts->model->sites.items[i];
        json_t *object = item(report, "sites", i);
        json_object_del(object, "refused_calls");
        if (!(*site)->refusals.count)
            continue;
        put_text(object, "refused", label_refusals(ts, site, 1, false));
        put_text(object, "doubt", label_refusals(ts, site, 1, true));
    }
}

static void put_short_names(struct typesetter *ts, const json_t *rows)
{
    size_t count = json_array_size(rows);
    const char **names = allocate(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = json_string_value(json_object_get(json_array_get(rows, i), "name"));
    label_functions(ts, names, count, count);
    for (size_t i = 0; i < count; i++)
        put_text(json_array_get(rows, i), "short_name", names[i]);
    free(names);
}

json_t *html_data(const struct model *model, const struct view *view)
{
    json_t *report = json_report(model, view);
    struct typesetter ts;
    struct view coloured = *view;
    coloured.colour = true; /* the verdict's colour gives its tone */
    typeset_open(&ts, NULL, model, &coloured);
    put_frames(report, model, view);
    put_verdict(&ts, report);
    put_bad_frees(report, model);
    put_site_words(&ts, report);
    put_refusals(&ts, report);
    put_short_names(&ts, json_object_get(report, "kernels"));
    put_short_names(&ts, json_object_get(json_object_get(report, "timings"), "gpu"));
    put_text(report, "tool_version", GPUSHIM_VERSION);
    typeset_close(&ts);
    return report;
}
