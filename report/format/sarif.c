/* SARIF 2.1.0, for code scanning: a result for each finding, at a line of the repository.
 * It keeps to what GitHub accepts, which docs/outputs.md lists. */
#include "base/emit.h"
#include "base/gzip.h"
#include "format/writer.h"
#include "wording/hunt_words.h"
#include "wording/repository.h"
#include "wording/verdict.h"

#include <ctype.h>
#include <inttypes.h>

#define ROOT_ID "SRCROOT"
#define OUTSIDE_ID "FSROOT"

enum {
    RULE_UNCHECKED = FINDING_TYPES, /* status 24, which is no finding of the gate's */
    RULES,
};

/* GitHub refuses more than 25,000 results or 10 MB gzipped, and shows 5,000 results and 1,000 steps
 * of each. The sizes leave room for the rest of the file, and for an upload in base64. */
enum {
    MAX_RESULTS = 25000,
    MAX_GZIPPED = 6000000,
    MAX_STEPS = 1000,
    /* Stacks stop sooner, to leave room for the other results. */
    MAX_RESULTS_WITH_STACKS = 5000,
    MAX_GZIPPED_WITH_STACKS = 4000000,
    MAX_BYTES_WITH_STACKS = 20000000,
};

static const struct {
    const char *summary, *help;
} rules[RULES] = {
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
    [FINDING_GROWTH] = {"GPU memory or the number of objects keeps growing",
                        "Something keeps what this call allocates, such as a list or a cache with "
                        "no limit. It fails the check only above --max-growth."},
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
    [RULE_UNCHECKED] = {"The run was not fully checked",
                        "gpushim saw no GPU use, or only part of it, so leaks may be missing from "
                        "these results. The message gives the cause."},
};

static const char *rule_name(unsigned rule)
{
    return rule == RULE_UNCHECKED ? "unchecked" : finding_names[rule];
}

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
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if ((*at < 0x80 && isalnum(*at)) || strchr("/-._~", *at))
            *end++ = (char)*at;
        else
            end += sprintf(end, "%%%02X", *at);
    }
    json_t *object = object_with("uri", json_string(uri));
    free(uri);
    return object;
}

/* Without a line, the binary stands in for the source. Empty for generated code. */
static const char *path_of(const struct frame *frame)
{
    return frame->file ? frame->file : frame->module->path;
}

/* NULL outside the repository. */
static const char *path_inside(struct typesetter *ts, const struct frame *frame)
{
    char *inside = repository_path(ts->view->root, path_of(frame));
    return inside ? typeset_keep(ts, inside) : NULL;
}

static json_t *artifact_json(const char *path, const char *base)
{
    json_t *artifact = uri_json(path);
    if (base)
        put_text(artifact, "uriBaseId", base);
    return object_with("artifactLocation", artifact);
}

static void put_function(json_t *location, const struct frame *frame)
{
    if (frame && frame->function)
        put(location, "logicalLocations",
            array_with(object_with("fullyQualifiedName", json_string(frame->function))));
}

/* For `stacks`, which GitHub ignores: it says only what is known. */
static json_t *exact_location_json(struct typesetter *ts, const struct frame *frame)
{
    json_t *location = json_object();
    if (*path_of(frame)) {
        const char *inside = path_inside(ts, frame);
        json_t *physical =
            inside ? artifact_json(inside, ROOT_ID) : artifact_json(path_of(frame), NULL);
        if (frame->file)
            put(physical, "region", object_with("startLine", json_integer(frame->line)));
        put(location, "physicalLocation", physical);
    }
    put_function(location, frame);
    return location;
}

/* GitHub needs a path and a region. So an unknown line is the first, and an unknown file, as for a
 * NULL frame, is the repository itself. */
static json_t *location_json(struct typesetter *ts, const struct frame *frame)
{
    const char *path = frame ? path_of(frame) : "", *inside = *path ? path_inside(ts, frame) : ".";
    json_t *physical = inside         ? artifact_json(inside, ROOT_ID)
                       : *path == '/' ? artifact_json(path + strspn(path, "/"), OUTSIDE_ID)
                                      : artifact_json(path, NULL);
    bool placed = frame && frame->file;
    uint64_t line = placed && frame->line > 0 ? frame->line : 1;
    uint64_t column = placed && frame->column > 0 ? frame->column : 1;
    json_t *region = json_object();
    put_number(region, "startLine", line);
    put_number(region, "startColumn", column);
    put_number(region, "endLine", line);
    put_number(region, "endColumn", column + 1);
    put(physical, "region", region);
    json_t *location = object_with("physicalLocation", physical);
    put_function(location, frame);
    return location;
}

static json_t *stack_json(struct typesetter *ts, const struct stack *stack)
{
    json_t *list = json_array();
    for (size_t i = 0; i < stack->end; i++) {
        json_t *frame = object_with("location", exact_location_json(ts, stack->frames.items[i]));
        put_text(frame, "module", stack->frames.items[i]->module->name);
        append(list, frame);
    }
    return object_with("frames", list);
}

/* The stack as GitHub shows one: in the order of execution, down to the user's own line. */
static json_t *flow_json(struct typesetter *ts, const struct stack *stack, size_t most)
{
    json_t *steps = json_array();
    size_t end = stack->end - stack->headline > most ? stack->headline + most : stack->end;
    for (size_t i = end; i-- > stack->headline;) {
        const struct frame *frame = stack->frames.items[i];
        if (i != stack->headline && !stack_is_informative(stack, i))
            continue;
        json_t *location = location_json(ts, frame);
        const char *name = frame->short_name ? frame->short_name : frame->module->name;
        put(location, "message", message_json(*name ? name : "generated code"));
        append(steps, object_with("location", location));
    }
    return object_with("threadFlows", array_with(object_with("locations", steps)));
}

static void put_stacks(struct typesetter *ts, json_t *result, const struct finding *finding)
{
    struct captioned_stack all[BUG_STACKS] = {{.stack = finding->stack}};
    size_t count = finding->bug ? bug_stacks(finding->bug, all) : finding->stack != NULL;
    json_t *stacks = json_array(), *flows = json_array();
    for (size_t i = 0; i < count; i++) {
        if (!all[i].stack->end)
            continue;
        json_t *stack = stack_json(ts, all[i].stack),
               *flow = flow_json(ts, all[i].stack, MAX_STEPS / count);
        if (all[i].caption) {
            put(stack, "message", message_json(all[i].caption));
            put(flow, "message", message_json(all[i].caption));
        }
        append(stacks, stack);
        append(flows, flow);
    }
    put(result, "stacks", stacks);
    put(result, "codeFlows", flows);
}

static json_t *fingerprints_json(struct typesetter *ts, const struct finding *finding,
                                 const struct frame *frame)
{
    json_t *fingerprints = json_object();
    uint64_t hash = hash_text(0, rule_name(finding->type));
    if (finding->bug) {
        put_hash(fingerprints, "calls/v1", hash = finding->bug->key);
    } else if (finding->growth) {
        put_hash(fingerprints, "calls/v1", hash = finding->growth->sites.items[0]->key.calls);
    } else if (finding->tally) {
        put_hash(fingerprints, "functions/v1", hash = finding->tally->route);
        put_hash(fingerprints, "position/v1", finding->tally->position);
    } else {
        put_hash(fingerprints, "rule/v1", hash);
    }
    /* GitHub reads only this one. Its upload action computes it from the line, if there is one. */
    if (!frame || !frame->file || !path_inside(ts, frame))
        put_text(fingerprints, "primaryLocationLineHash", TEXT(ts, "%" PRIx64 ":1", hash));
    return fingerprints;
}

static json_t *result_json(struct typesetter *ts, const struct finding *finding, const char *text)
{
    json_t *result = json_object();
    put_text(result, "ruleId", rule_name(finding->type));
    put_number(result, "ruleIndex", finding->type);
    put_text(result, "level",
             finding_fails(finding) ? "error"
             : finding->growth      ? "warning"
                                    : "note");
    put(result, "message", message_json(text));
    const struct frame *frame = repository_frame(ts->view->root, finding->stack);
    put(result, "locations", array_with(location_json(ts, frame)));
    put(result, "partialFingerprints", fingerprints_json(ts, finding, frame));
    if (ts->view->gate->demands.baseline)
        put_text(result, "baselineState",
                 finding->excused        ? "unchanged"
                 : finding->known.blocks ? "updated"
                                         : "new");
    return result;
}

struct results {
    struct emitter *emitter;
    struct gzip gauge;
    size_t count, with_stacks; /* the first ones have stacks */
    size_t left_out;
};

/* Writes the result, if it keeps within those sizes even should it not compress. */
static bool try_result(struct results *results, const json_t *result, size_t gzipped, size_t bytes)
{
    char *text = must(json_dumps(result, 0));
    size_t size = strlen(text);
    bool fits = results->gauge.stream.total_out + size <= gzipped &&
                results->gauge.stream.total_in + size <= bytes;
    if (fits) {
        emit_encoded(results->emitter, NULL, text);
        gzip_write(&results->gauge, text, size);
        results->count++;
    }
    free(text);
    return fits;
}

static void add_result(struct results *results, struct typesetter *ts,
                       const struct finding *finding)
{
    if (results->left_out || results->count == MAX_RESULTS) {
        results->left_out++;
        return;
    }
    size_t mark = typeset_mark(ts);
    json_t *result = result_json(ts, finding, verdict_on_finding(ts, finding));
    bool is_written = false;
    if (results->with_stacks == results->count && results->count < MAX_RESULTS_WITH_STACKS) {
        json_t *whole = json_copy(result);
        put_stacks(ts, whole, finding);
        is_written = try_result(results, whole, MAX_GZIPPED_WITH_STACKS, MAX_BYTES_WITH_STACKS);
        results->with_stacks += is_written;
        json_decref(whole);
    }
    results->left_out += !is_written && !try_result(results, result, MAX_GZIPPED, SIZE_MAX);
    json_decref(result);
    typeset_forget(ts, mark);
}

/* A finding's place in the file, of which the end may be cut: errors come before notes, and among
 * them the rare kinds before the leaks. */
static unsigned urgency(const struct finding *finding)
{
    return 2 * finding_fails(finding) + (finding->type != FINDING_LEAK);
}

/* A run that was not seen gets a result, or it would read as a clean one. */
static void emit_results(struct results *results, struct typesetter *ts)
{
    const struct gate *gate = ts->view->gate;
    gzip_open(&results->gauge, NULL);
    emit_open(results->emitter, "results", '[');
    results->count = results->with_stacks = gate->unobserved;
    for (unsigned wanted = 4; wanted--;) {
        FOR_WITH_PROGRESS (i, gate->findings.count, "writing results") {
            if (urgency(&gate->findings.items[i]) == wanted)
                add_result(results, ts, &gate->findings.items[i]);
        }
    }
    if (gate->unobserved)
        emit_value(results->emitter, NULL,
                   result_json(ts, &(struct finding){.type = (enum finding_type)RULE_UNCHECKED},
                               verdict_on_record(ts)));
    emit_close(results->emitter, ']');
    gzip_close(&results->gauge);
}

static json_t *driver_json(void)
{
    json_t *driver = json_object(), *list = json_array();
    put_text(driver, "name", "gpushim");
    put_text(driver, "version", GPUSHIM_VERSION);
    for (unsigned type = 0; type < RULES; type++) {
        json_t *rule = object_with("id", json_string(rule_name(type)));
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

/* An "error" here, or no success, would say that gpushim itself failed. GitHub refuses such a file.
 */
static json_t *invocation_json(struct typesetter *ts, const struct results *results)
{
    json_t *list = json_array();
    notify(list, "warning", verdict_on_command(ts));
    notify(list, "warning", verdict_on_record(ts));
    if (results->left_out)
        notify(list, "warning",
               TEXT(ts, "%s would exceed GitHub's limits; the JSON report has them all",
                    typeset_count(ts, results->left_out, "more result")));
    if (results->with_stacks < results->count)
        notify(list, "note",
               TEXT(ts, "stacks are left out of the last %s; the JSON report has them all",
                    typeset_count(ts, results->count - results->with_stacks, "result")));
    notify(list, "warning", hunt_on_gaps(ts));
    remarks said = hunt_remarks(ts);
    for (size_t i = 0; i < said.count; i++)
        notify(list, "note", said.items[i]);
    free(said.items);
    for (size_t i = 0; i < ts->model->notes.count; i++)
        notify(list, "note", ts->model->notes.items[i]);
    json_t *invocation = object_with("executionSuccessful", json_true());
    put(invocation, "toolExecutionNotifications", list);
    return invocation;
}

static void write_sarif(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    typeset_open(&ts, out, model, view);
    struct emitter emitter = {.out = out};
    struct results results = {.emitter = &emitter};
    emit_open(&emitter, NULL, '{');
    emit_value(&emitter, "version", json_string("2.1.0"));
    emit_value(&emitter, "$schema",
               json_string("https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                           "sarif-schema-2.1.0.json"));
    emit_open(&emitter, "runs", '[');
    emit_open(&emitter, NULL, '{');
    emit_value(&emitter, "tool", object_with("driver", driver_json()));
    json_t *bases = object_with(ROOT_ID, uri_json(view->root));
    put(bases, OUTSIDE_ID, uri_json("/"));
    emit_value(&emitter, "originalUriBaseIds", bases);
    emit_results(&results, &ts);
    emit_value(&emitter, "invocations", array_with(invocation_json(&ts, &results)));
    emit_close(&emitter, '}');
    emit_close(&emitter, ']');
    emit_close(&emitter, '}');
    typeset_close(&ts);
}

const struct format format_sarif = {"sarif", ".sarif", write_sarif};
