#include "format.h"

#include <jansson.h>

enum {
    FORMAT_VERSION = 1
};

static const char *const misuse_names[] = {
    [CAPTURE_FREED_TWICE] = "double_free",       [CAPTURE_FREED_INSIDE] = "inner_address",
    [CAPTURE_FREED_WRONGLY] = "wrong_kind",      [CAPTURE_FREED_RECLAIMED] = "after_context_end",
    [CAPTURE_FREED_UNKNOWN] = "unknown_address",
};

static void put(json_t *object, const char *key, json_t *value)
{
    must(json_object_set_new_nocheck(object, key, value) ? NULL : object);
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key, json_integer((json_int_t)number));
}

static void put_known(json_t *object, const char *key, bool known, json_int_t number)
{
    put(object, key, known ? json_integer(number) : json_null());
}

static void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, text ? json_string(text) : json_null());
}

static void append(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value) ? NULL : array);
}

/* An array of what `convert` makes of each item's address. */
#define MAP(vector, convert)                            \
    ({                                                  \
        json_t *array = json_array();                   \
        for (size_t i = 0; i < (vector).count; i++)     \
            append(array, convert(&(vector).items[i])); \
        array;                                          \
    })

static json_t *number_json(const int64_t *number)
{
    return json_integer(*number);
}

static json_t *string_json(char *const *text)
{
    return json_string(*text);
}

static json_t *process_json(const struct process *process)
{
    json_t *object = json_object();
    put_number(object, "pid", process->pid);
    put_text(object, "command", process->command);
    put_text(object, "host", process->host);
    put_known(object, "rank", process->rank >= 0, process->rank);
    put_known(object, "exit_status", process->exited, process->exit_status);
    put_number(object, "driver_version", process->driver_version);
    put_text(object, "wait", process->waits ? "wait" : "barrier");
    put_text(object, "wait_reason", process->wait_reason);
    put_text(object, "pool_reason", process->pool_reason);
    put_number(object, "barrier_frees", process->barrier_frees);
    put_number(object, "waited_frees", process->waited_frees);
    put_number(object, "cache_flushes", process->cache_flushes);
    return object;
}

static void put_unfreed(json_t *object, struct amount leaked, struct amount unproven,
                        struct amount suppressed)
{
    put_number(object, "leaked_blocks", leaked.blocks);
    put_number(object, "leaked_bytes", leaked.bytes);
    put_number(object, "unproven_blocks", unproven.blocks);
    put_number(object, "unproven_bytes", unproven.bytes);
    put_number(object, "suppressed_blocks", suppressed.blocks);
    put_number(object, "suppressed_bytes", suppressed.bytes);
}

static json_t *totals_json(const struct totals *totals)
{
    json_t *object = json_object();
    put_number(object, "allocations", totals->allocated.blocks);
    put_number(object, "bytes", totals->allocated.bytes);
    put_number(object, "frees", totals->frees);
    put_number(object, "cache_hits", totals->cache_hits);
    put_number(object, "launches", totals->launches);
    put_number(object, "peak_live_bytes", totals->peak_live_bytes);
    put_number(object, "peak_held_bytes", totals->peak_held_bytes);
    put_unfreed(object, totals->leaked, totals->unproven, totals->suppressed);
    return object;
}

static json_t *usage_json(const struct usage *usage)
{
    json_t *object = json_object();
    put_text(object, "kind", kind_names[usage->kind]);
    put_known(object, "device", usage->device >= 0, usage->device);
    put_number(object, "allocations", usage->allocated.blocks);
    put_number(object, "bytes", usage->allocated.bytes);
    return object;
}

static json_t *frame_json(const struct frame *const *item)
{
    const struct frame *frame = *item;
    json_t *object = json_object();
    put_text(object, "function", frame->function);
    put_text(object, "file", frame->file);
    put_known(object, "line", frame->file, frame->line);
    put_text(object, "module", *frame->module->path ? frame->module->path : NULL);
    put_number(object, "offset", frame->offset);
    put(object, "inlined", json_boolean(frame->inlined));
    return object;
}

static void put_stack(json_t *object, const struct stack *stack)
{
    put_known(object, "headline", stack->frames.count, (json_int_t)stack->headline);
    put(object, "truncated", json_boolean(stack->truncated));
    put(object, "frames", MAP(stack->frames, frame_json));
}

static json_t *site_json(struct site *const *item)
{
    const struct site *site = *item;
    json_t *object = json_object();
    put_text(object, "id", site->id);
    put_text(object, "kind", kind_names[site->kind]);
    put(object, "devices", MAP(site->devices, number_json));
    put(object, "pids", MAP(site->pids, number_json));
    put_number(object, "allocations", site->allocated.blocks);
    put_number(object, "bytes", site->allocated.bytes);
    put_number(object, "peak_live_bytes", site->peak_live_bytes);
    put_unfreed(object, site->leaked, site->unproven, site->suppressed);
    put_number(object, "reclaimed_blocks", site->reclaimed_blocks);
    put_text(object, "owner", site->owner.name);
    put_text(object, "suppression", site->suppression);
    put_stack(object, &site->stack);
    return object;
}

static json_t *kernel_json(struct kernel *const *item)
{
    json_t *object = json_object();
    put_text(object, "name", (*item)->name);
    put_number(object, "launches", (*item)->launches);
    return object;
}

static json_t *bad_free_json(struct bad_free *const *item)
{
    const struct bad_free *bad = *item;
    json_t *object = json_object();
    put_text(object, "misuse", misuse_names[bad->misuse]);
    put_number(object, "code", bad->code);
    put_number(object, "count", bad->count);
    put_text(object, "site", bad->site ? bad->site->id : NULL);
    put_stack(object, &bad->stack);
    return object;
}

static void write_json(FILE *out, const struct model *model, const struct view *view)
{
    (void)view;
    json_t *root = json_object();
    put_number(root, "version", FORMAT_VERSION);
    put(root, "complete", json_boolean(!model->incomplete_reasons.count));
    put(root, "incomplete_reasons", MAP(model->incomplete_reasons, string_json));
    put(root, "notes", MAP(model->notes, string_json));
    put(root, "processes", MAP(model->processes, process_json));
    put(root, "totals", totals_json(&model->totals));
    put(root, "kinds", MAP(model->usage, usage_json));
    put(root, "sites", MAP(model->sites, site_json));
    put(root, "kernels", MAP(model->kernels, kernel_json));
    put(root, "bad_frees", MAP(model->bad_frees, bad_free_json));
    must(json_dumpf(root, out, JSON_INDENT(2)) ? NULL : root);
    fputc('\n', out);
    json_decref(root);
}

const struct format format_json = {"json", write_json};
