/* SARIF 2.1.0, for code scanning: a result for each finding, at a line of the repository. */
#include "base/emit.h"
#include "format/writer.h"
#include "wording/hunt_words.h"
#include "wording/repository.h"
#include "wording/verdict.h"

#include <ctype.h>
#include <inttypes.h>

#define ROOT_ID "SRCROOT"

static const struct {
    const char *summary, *help;
} rules[FINDING_TYPES] = {
    [FINDING_LEAK] = {"GPU memory or an object is never released",
                      "Free the block or destroy the handle that this call makes. To keep it on "
                      "purpose, add a leak:PATTERN rule to the suppression file."},
    [FINDING_BAD_FREE] = {"The driver refuses a free",
                          "Free each block once, by its first address and with the call that "
                          "suits its kind, before its context ends."},
    [FINDING_PEAK] = {"Live GPU memory exceeds its budget",
                      "The location is the site with the highest peak. Hold less at once, or "
                      "raise --max-peak."},
    [FINDING_ALLOCATIONS] = {"The number of allocations exceeds its budget",
                             "The location is the site that allocates most often. Reuse its "
                             "blocks, or raise --max-allocations."},
    [FINDING_KERNEL_FAULT] =
        {"A kernel faults", "It made a bad access or failed an assert, so the run's results "
                            "cannot be trusted. compute-sanitizer names the kernel and the line."},
    [FINDING_BUG + BUG_OVERRUN] =
        {"A write goes past a block's end",
         "The location is the block's allocation. Check the bounds in the kernels that use it; "
         "GPUSHIM_CHECK_LAUNCHES=on names the one that wrote."},
    [FINDING_BUG + BUG_WRITE_AFTER_FREE] =
        {"A freed block is written to",
         "The stacks are those of its allocation and its free. GPUSHIM_CHECK_LAUNCHES=on names "
         "the kernel that wrote."},
    [FINDING_BUG + BUG_COPY_PAST_END] =
        {"A copy or memset runs past a block's end",
         "The call fails and moves nothing. Correct its size or offset, and check its result."},
    [FINDING_BUG + BUG_COPY_OF_FREED] =
        {"A copy or memset uses a freed block",
         "The call fails and moves nothing. Free the block after its last use."},
    [FINDING_BUG + BUG_DIFFERENCE] =
        {"A buffer's contents differ from run to run",
         "The location is its allocation. Look for a race in the kernels named. If it may differ, "
         "add a difference:PATTERN rule to the suppression file."},
};

static json_t *object_with(const char *key, json_t *value)
{
    json_t *object = json_object();
    put(object, key, value);
    return object;
}

static json_t *array_with(json_t *value)
{
    json_t *array = json_array();
    append(array, value);
    return array;
}

/* SARIF reads [text](target) as a link, and {0} as a place for an argument. */
static json_t *message_json(const char *text)
{
    char *escaped = allocate(strlen(text) + 1, 2), *end = escaped;
    for (; *text; text++) {
        if (*text == '[' || *text == ']')
            *end++ = '\\';
        else if (*text == '{' || *text == '}')
            *end++ = *text;
        *end++ = *text;
    }
    json_t *message = object_with("text", json_string(escaped));
    free(escaped);
    return message;
}

static json_t *uri_json(const char *path)
{
    char *uri = allocate(strlen(path) + sizeof "file://", 3);
    char *end = stpcpy(uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        end += sprintf(end, (*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X",
                       *at);
    json_t *object = object_with("uri", json_string(uri));
    free(uri);
    return object;
}

/* Without a line, the binary stands in for the source. */
static json_t *location_json(struct typesetter *ts, const struct frame *frame)
{
    json_t *location = json_object();
    const char *path = frame->file ? frame->file : frame->module->path;
    if (*path) {
        char *inside = repository_path(ts->view->root, path);
        json_t *artifact = uri_json(inside ? typeset_keep(ts, inside) : path);
        if (inside)
            put_text(artifact, "uriBaseId", ROOT_ID);
        json_t *physical = object_with("artifactLocation", artifact);
        if (frame->file)
            put(physical, "region", object_with("startLine", json_integer(frame->line)));
        put(location, "physicalLocation", physical);
    }
    if (frame->function)
        put(location, "logicalLocations",
            array_with(object_with("fullyQualifiedName", json_string(frame->function))));
    return location;
}

static json_t *stack_json(struct typesetter *ts, const struct stack *stack)
{
    json_t *list = json_array();
    for (size_t i = 0; i < stack->end; i++) {
        json_t *frame = object_with("location", location_json(ts, stack->frames.items[i]));
        put_text(frame, "module", stack->frames.items[i]->module->name);
        append(list, frame);
    }
    return object_with("frames", list);
}

static void put_bug(struct typesetter *ts, json_t *result, const struct bug *bug)
{
    struct captioned_stack stacks[BUG_STACKS];
    json_t *list = json_array(), *fingerprints = json_object();
    for (size_t i = 0, count = bug_stacks(bug, stacks); i < count; i++) {
        json_t *stack = stack_json(ts, stacks[i].stack);
        put(stack, "message", message_json(stacks[i].caption));
        append(list, stack);
    }
    put(result, "stacks", list);
    put_hash(fingerprints, "calls/v1", bug->key);
    put(result, "partialFingerprints", fingerprints);
}

static json_t *result_json(struct typesetter *ts, const struct finding *finding)
{
    json_t *result = json_object();
    put_text(result, "ruleId", finding_names[finding->type]);
    put_number(result, "ruleIndex", finding->type);
    put_text(result, "level", finding->excused || finding->uncounted ? "note" : "error");
    put(result, "message", message_json(verdict_on_finding(ts, finding)));
    const struct frame *frame = repository_frame(ts->view->root, finding->stack);
    if (frame) {
        put(result, "locations", array_with(location_json(ts, frame)));
        put(result, "stacks", array_with(stack_json(ts, finding->stack)));
    }
    if (finding->bug)
        put_bug(ts, result, finding->bug);
    if (finding->tally) {
        json_t *fingerprints = json_object();
        put_hash(fingerprints, "functions/v1", finding->tally->route);
        put_hash(fingerprints, "position/v1", finding->tally->position);
        put(result, "partialFingerprints", fingerprints);
    }
    if (ts->view->gate->demands.baseline)
        put_text(result, "baselineState",
                 finding->excused        ? "unchanged"
                 : finding->known.blocks ? "updated"
                                         : "new");
    return result;
}

static json_t *driver_json(void)
{
    json_t *driver = json_object(), *list = json_array();
    put_text(driver, "name", "gpushim");
    put_text(driver, "version", GPUSHIM_VERSION);
    for (enum finding_type type = 0; type < FINDING_TYPES; type++) {
        json_t *rule = object_with("id", json_string(finding_names[type]));
        put(rule, "shortDescription", message_json(rules[type].summary));
        put(rule, "fullDescription", message_json(rules[type].summary));
        put(rule, "help", message_json(rules[type].help));
        append(list, rule);
    }
    put(driver, "rules", list);
    return driver;
}

static void notify(json_t *list, const char *level, const char *text)
{
    if (!text)
        return;
    json_t *notification = object_with("message", message_json(text));
    put_text(notification, "level", level);
    append(list, notification);
}

/* An incomplete run may have no results, and must not read as a clean one. */
static json_t *invocation_json(struct typesetter *ts)
{
    const struct gate *gate = ts->view->gate;
    json_t *list = json_array();
    notify(list, "error", verdict_on_command(ts));
    notify(list, gate->unobserved ? "error" : "warning", verdict_on_record(ts));
    notify(list, "warning", hunt_on_gaps(ts));
    remarks said = hunt_remarks(ts);
    for (size_t i = 0; i < said.count; i++)
        notify(list, "note", said.items[i]);
    free(said.items);
    for (size_t i = 0; i < ts->model->notes.count; i++)
        notify(list, "note", ts->model->notes.items[i]);
    json_t *invocation = object_with("executionSuccessful",
                                     json_boolean(!gate->unobserved && !gate->command_status));
    put(invocation, "toolExecutionNotifications", list);
    return invocation;
}

static void write_sarif(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    typeset_open(&ts, out, model, view);
    json_t *run = object_with("tool", object_with("driver", driver_json())),
           *results = json_array();
    put(run, "originalUriBaseIds", object_with(ROOT_ID, uri_json(view->root)));
    put(run, "invocations", array_with(invocation_json(&ts)));
    for (size_t i = 0; i < view->gate->findings.count; i++)
        append(results, result_json(&ts, &view->gate->findings.items[i]));
    put(run, "results", results);

    json_t *root = object_with("version", json_string("2.1.0"));
    put_text(root, "$schema",
             "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
             "sarif-schema-2.1.0.json");
    put(root, "runs", array_with(run));
    emit(out, root);
    typeset_close(&ts);
}

const struct format format_sarif = {"sarif", ".sarif", write_sarif};
