#include "format/html/data.h"

#include "format/html/excerpts.h"
#include "format/html/selection.h"
#include "format/json/hunt.h"
#include "format/json/parts.h"
#include "format/json/stack.h"
#include "format/json/timings.h"
#include "format/numbering.h"
#include "wording/amounts.h"
#include "wording/hunt_words.h"
#include "wording/labels.h"
#include "wording/verdict.h"

enum {
    MAX_ROWS = 2000,
    MAX_PROCESS_ROWS = 200,
    SITES_OF_FINDING = 3, /* as in findings.js */
};

struct shared_frame {
    const struct frame *frame;
    bool own, minor; /* the page folds a minor one away at first */
};

struct page {
    struct typesetter ts;
    struct emitter emitter;
    json_t *frame_numbers, *wanted_lines, *selection, *left_out;
    VECTOR(struct shared_frame) frames;
};

static json_t *frame_index(struct page *page, const struct stack *stack, size_t index)
{
    struct shared_frame shared = {stack->frames.items[index],
                                  stack_role(stack, index) == ROLE_PROGRAM,
                                  !stack_is_informative(stack, index)};
    char key[32];
    uint64_t number;
    snprintf(key, sizeof key, "%p %d", (const void *)shared.frame, shared.minor);
    if (numbering_add(page->frame_numbers, key, &number)) {
        PUSH(page->frames, shared);
        if (shared.own && shared.frame->file)
            excerpts_want(page->wanted_lines, shared.frame);
    }
    return json_integer((json_int_t)number);
}

static json_t *shared_frame_json(const struct shared_frame *shared)
{
    json_t *object = frame_json(&shared->frame);
    put_text(object, "name", shared->frame->short_name);
    put(object, "own", json_boolean(shared->own));
    put(object, "minor", json_boolean(shared->minor));
    return object;
}

static json_t *with_stack(struct page *page, json_t *owner, const struct stack *stack)
{
    json_t *indexes = json_array();
    for (size_t i = 0; i < stack->end; i++)
        append(indexes, frame_index(page, stack, i));
    put_stack_as(owner, stack, indexes);
    return owner;
}

/* Returns how many of `count` to show, and notes the rest. */
static size_t limit(struct page *page, const char *noun, size_t count, size_t most)
{
    if (count <= most)
        return count;
    uint64_t before = json_integer_value(json_object_get(page->left_out, noun));
    put_number(page->left_out, noun, before + count - most);
    return most;
}

static json_t *with_site(struct page *page, json_t *row)
{
    selection_add(page->selection, json_string_value(json_object_get(row, "site")));
    return row;
}

/* For a list that is built already. Its rows may name a site. */
static json_t *cut(struct page *page, json_t *owner, const char *key, const char *noun, size_t most)
{
    json_t *rows = json_object_get(owner, key);
    size_t count = limit(page, noun, json_array_size(rows), most);
    while (json_array_size(rows) > count)
        json_array_remove(rows, json_array_size(rows) - 1);
    for (size_t i = 0; i < count; i++)
        with_site(page, json_array_get(rows, i));
    return rows;
}

static json_t *page_process(struct page *page, const struct process *process)
{
    json_t *object = process_json(process), *oom = json_object_get(object, "out_of_memory");
    cut(page, json_object_get(object, "footprint"), "driver_took", "driver", MAX_PROCESS_ROWS);
    cut(page, oom, "driver_took", "driver", MAX_PROCESS_ROWS);
    cut(page, oom, "holders", "holders", MAX_PROCESS_ROWS);
    if (process->out_of_memory)
        with_stack(page, oom, &process->out_of_memory->stack);
    return object;
}

static json_t *page_bug(struct page *page, const struct bug *bug)
{
    struct captioned_stack stacks[BUG_STACKS];
    size_t count = bug_stacks(bug, stacks);
    json_t *object = bug_json(&page->ts, bug), *keys = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *owner = with_stack(page, json_object_get(object, stacks[i].key), stacks[i].stack);
        put_text(owner, "caption", stacks[i].caption);
        append(keys, json_string(stacks[i].key));
    }
    put(object, "stacks", keys);
    json_object_del(object, "frames");
    return object;
}

static json_t *page_bad_free(struct page *page, const struct bad_free *bad)
{
    json_t *object = with_site(page, with_stack(page, bad_free_json(bad), &bad->stack));
    put_text(object, "label", label_misuse(bad->misuse));
    put(object, "in_baseline", json_boolean(bad->excused));
    return object;
}

static json_t *page_finding(struct page *page, const struct finding *finding)
{
    json_t *object = finding_json(&page->ts, finding), *ids = json_object_get(object, "sites");
    for (size_t i = 0; i < SITES_OF_FINDING; i++)
        selection_add(page->selection, json_string_value(json_array_get(ids, i)));
    return object;
}

/* Only a site that is not memory gets words of its own. */
static json_t *page_site(struct page *page, struct site *site)
{
    struct typesetter *ts = &page->ts;
    json_t *object = with_stack(page, site_json(site), &site->stack);
    if (site->kind == CAPTURE_DRIVER)
        put_text(object, "purpose", words_cause(site->cause));
    if (kind_is_object(site->kind)) {
        put_text(object, "noun", kinds[site->kind].words);
        put_text(object, "plural", kinds[site->kind].plural);
        put_text(object, "release", words_release(ts, site));
    }
    json_object_del(object, "refused_calls");
    if (site->refusals.count) {
        put_text(object, "refused", label_refusals(ts, &site, 1, false));
        put_text(object, "doubt", label_refusals(ts, &site, 1, true));
    }
    return object;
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

static void emit_kernels(struct page *page, const struct model *model)
{
    json_t *kernels = json_array(), *timings = timings_json(&model->timings);
    for (size_t i = 0, count = limit(page, "kernels", model->kernels.count, MAX_ROWS); i < count;
         i++)
        append(kernels, kernel_json(model->kernels.items[i]));
    put_short_names(&page->ts, kernels);
    put_short_names(&page->ts, cut(page, timings, "gpu", "timings", MAX_ROWS));
    emit_value(&page->emitter, "kernels", kernels);
    emit_value(&page->emitter, "timings", timings);
}

static void emit_gate(struct page *page, const struct gate *gate)
{
    finding_list shown = gate_select(gate, MAX_ROWS);
    size_t leaks = 0; /* the page takes the other long kinds from lists of their own */
    for (size_t i = 0; i < gate->findings.count; i++)
        leaks += gate->findings.items[i].type == FINDING_LEAK;
    limit(page, "findings", leaks, MAX_ROWS);
    emit_open(&page->emitter, "gate", '{');
    EMIT_LIST(&page->emitter, "findings", i, shown.count, page_finding(page, shown.items[i]));
    emit_close(&page->emitter, '}');
    free(shown.items);
}

static void emit_findings(struct page *page, const struct model *model)
{
    struct emitter *emitter = &page->emitter;
    const struct growth *growth = model->growth.items;
    EMIT_LIST(emitter, "growth", i, limit(page, "findings", model->growth.count, MAX_ROWS),
              with_stack(page, growth_json(&page->ts, &growth[i]), &growth[i].stack));
    EMIT_LIST(emitter, "bad_frees", i, limit(page, "findings", model->bad_frees.count, MAX_ROWS),
              page_bad_free(page, model->bad_frees.items[i]));
    EMIT_LIST(emitter, "findings", i, limit(page, "findings", model->hunt.bugs.count, MAX_ROWS),
              page_bug(page, model->hunt.bugs.items[i]));
    json_t *hunt = hunt_json(&page->ts, &model->hunt);
    cut(page, hunt, "unchecked", "findings", MAX_ROWS);
    cut(page, hunt, "suppressed", "findings", MAX_ROWS);
    emit_value(emitter, "hunt", hunt);
    if (page->ts.view->gate)
        emit_gate(page, page->ts.view->gate);
}

struct rest {
    uint64_t sites, bytes_at_peak;
    struct amount allocated, leaked;
};

static json_t *rest_json(const struct rest *rest)
{
    json_t *object = json_object();
    put_number(object, "sites", rest->sites);
    put_number(object, "bytes_at_peak", rest->bytes_at_peak);
    put_number(object, "allocations", rest->allocated.blocks);
    put_number(object, "bytes", rest->allocated.bytes);
    put_number(object, "leaked_blocks", rest->leaked.blocks);
    put_number(object, "leaked_bytes", rest->leaked.bytes);
    return object;
}

static void emit_sites(struct page *page, const struct model *model)
{
    VECTOR(struct site *) shown = {0};
    struct rest memory = {0}, objects = {0};
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[i];
        if (selection_has(page->selection, site)) {
            PUSH(shown, site);
        } else if (site->kind != CAPTURE_DRIVER) {
            struct rest *rest = kind_is_object(site->kind) ? &objects : &memory;
            rest->sites++;
            count_add(&rest->bytes_at_peak, site->bytes_at_peak);
            amount_add(&rest->allocated, site->allocated);
            amount_add(&rest->leaked, site->leaked);
        }
    }
    limit(page, "sites", model->sites.count, shown.count);
    EMIT_LIST(&page->emitter, "sites", i, shown.count, page_site(page, shown.items[i]));
    emit_open(&page->emitter, "other_sites", '{');
    emit_value(&page->emitter, "memory", rest_json(&memory));
    emit_value(&page->emitter, "objects", rest_json(&objects));
    emit_close(&page->emitter, '}');
    free(shown.items);
}

static json_t *page_overview(struct typesetter *ts)
{
    const char *colour;
    json_t *object = overview_json(ts);
    put_text(object, "verdict", verdict_line(ts, &colour));
    put_text(object, "tone", colour == ts->red ? "bad" : colour == ts->green ? "good" : "unsure");
    put_text(object, "tool_version", GPUSHIM_VERSION);
    return object;
}

static uint64_t earliest_start(const struct model *model)
{
    uint64_t start_ns = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        if (!i || model->processes.items[i].start_ns < start_ns)
            start_ns = model->processes.items[i].start_ns;
    }
    return start_ns;
}

/* What refers to sites comes before them, and they come before their frames. */
void html_write_data(FILE *out, const struct model *model, const struct view *view)
{
    struct page page = {.emitter = {.out = out, .is_packed = true},
                        .frame_numbers = json_object(),
                        .wanted_lines = json_object(),
                        .selection = selection_of(model),
                        .left_out = json_object()};
    struct emitter *emitter = &page.emitter;
    struct view coloured = *view;
    coloured.colour = true; /* the verdict's colour gives its tone */
    typeset_open(&page.ts, NULL, model, &coloured);
    emit_open(emitter, NULL, '{');
    emit_members(emitter, page_overview(&page.ts));
    EMIT_LIST(emitter, "processes", i, model->processes.count,
              page_process(&page, &model->processes.items[i]));
    emit_kernels(&page, model);
    emit_findings(&page, model);
    emit_sites(&page, model);
    EMIT_LIST(emitter, "frame_table", i, page.frames.count,
              shared_frame_json(&page.frames.items[i]));
    emit_value(emitter, "sources",
               excerpts_read(page.wanted_lines, view->root, earliest_start(model)));
    emit_value(emitter, "left_out", page.left_out);
    emit_close(emitter, '}');
    json_decref(page.frame_numbers);
    json_decref(page.selection);
    free(page.frames.items);
    typeset_close(&page.ts);
}
