/* A heap profile for pprof: profile.proto, gzipped, with a sample for each site. A stack starts at
 * its headline, so that pprof's flat column names the program's functions and not cudaMalloc. */
#include "base/gzip.h"
#include "format/numbering.h"
#include "format/protobuf.h"
#include "format/writer.h"
#include "wording/verdict.h"

/* The fields' numbers in profile.proto, by message. */
// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_COMMENT = 13,
       PROFILE_DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4, FUNCTION_FIRST_LINE };
// clang-format on

enum {
    ONLY_MAPPING = 1,
};

#define DEFAULT_TYPE "peak_space"
#define POOLED_TYPE "pooled_peak_space" /* the default where there is any */

static const char *const sample_types[][2] = {
    {"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"leak_objects", "count"},
    {"leak_space", "bytes"},    {DEFAULT_TYPE, "bytes"},  {"driver_space", "bytes"},
    {"pooled_space", "bytes"},  {POOLED_TYPE, "bytes"},
};

struct profile {
    message body;
    json_t *texts, *functions, *locations;
    struct typesetter ts;
};

static uint64_t text_index(struct profile *profile, const char *text)
{
    uint64_t index;
    if (numbering_add(profile->texts, text, &index))
        message_text(&profile->body, PROFILE_STRING, text);
    return index;
}

static uint64_t function_id(struct profile *profile, const struct frame *frame, const char *name)
{
    const char *file = !frame ? "" : frame->file ? frame->file : frame->module->path;
    if (frame)
        name =
            frame->short_name ? frame->short_name : typeset_place(&profile->ts, frame, LINE_WIDTH);
    uint64_t index;
    if (numbering_add(profile->functions, TEXT(&profile->ts, "%s\n%s", name, file), &index)) {
        message function = {0};
        message_number(&function, FUNCTION_ID, index + 1);
        message_number(&function, FUNCTION_NAME, text_index(profile, name));
        message_number(&function, FUNCTION_FILE, text_index(profile, file));
        message_number(&function, FUNCTION_FIRST_LINE, frame ? frame->function_line : 0);
        message_nest(&profile->body, PROFILE_FUNCTION, &function);
    }
    return index + 1;
}

/* Without a frame, `name` stands in for a whole stack. */
static uint64_t location_id(struct profile *profile, const struct frame *frame, const char *name)
{
    char key[32];
    uint64_t index;
    snprintf(key, sizeof key, "%p", (const void *)frame);
    if (numbering_add(profile->locations, frame ? key : name, &index)) {
        message location = {0}, line = {0};
        message_number(&line, LINE_FUNCTION, function_id(profile, frame, name));
        message_number(&line, LINE_NUMBER, frame ? frame->line : 0);
        message_number(&location, LOCATION_ID, index + 1);
        message_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
        message_nest(&location, LOCATION_LINE, &line);
        message_nest(&profile->body, PROFILE_LOCATION, &location);
    }
    return index + 1;
}

static void add_label(struct profile *profile, message *sample, const char *key, const char *text)
{
    if (!text)
        return;
    message label = {0};
    message_number(&label, LABEL_KEY, text_index(profile, key));
    message_number(&label, LABEL_TEXT, text_index(profile, text));
    message_nest(sample, SAMPLE_LABEL, &label);
}

static void add_sample(struct profile *profile, const struct site *site)
{
    const struct stack *stack = &site->stack;
    struct amount made = kind_can_leak(site->kind) ? site->allocated : (struct amount){0};
    const uint64_t values[LENGTH(sample_types)] = {
        made.blocks,
        made.bytes,
        site->leaked.blocks,
        site->leaked.bytes,
        site->pool ? 0 : site->bytes_at_peak,
        site->kind == CAPTURE_DRIVER ? site->allocated.bytes : 0,
        site->pool ? site->allocated.bytes : 0,
        site->pool ? site->bytes_at_peak : 0,
    };
    message sample = {0};
    const char *stand_in = site->fills           ? TEXT(&profile->ts, "[%s's pool]", site->fills)
                           : stack->frames.count ? NULL
                                                 : "[no stack]";
    if (stand_in)
        message_number(&sample, SAMPLE_LOCATION, location_id(profile, NULL, stand_in));
    for (size_t i = stack->headline; !stand_in && i < stack->end; i++)
        message_number(&sample, SAMPLE_LOCATION,
                       location_id(profile, stack->frames.items[i], NULL));
    for (size_t i = 0; i < LENGTH(values); i++)
        message_number(&sample, SAMPLE_VALUE, values[i]);
    add_label(profile, &sample, "kind", kinds[site->kind].name);
    add_label(profile, &sample, "pool", site->pool);
    add_label(profile, &sample, "range", site->range);
    if (stack->headline)
        add_label(profile, &sample, "call", stack->frames.items[stack->headline - 1]->short_name);
    message_nest(&profile->body, PROFILE_SAMPLE, &sample);
}

static void add_comment(struct profile *profile, const char *label, const char *text)
{
    const char *comment = TEXT(&profile->ts, "%s: %s", label, text);
    message_number(&profile->body, PROFILE_COMMENT, text_index(profile, comment));
}

static void add_head(struct profile *profile, const struct model *model)
{
    message part = {0};
    text_index(profile, ""); /* must be the first */
    for (size_t i = 0; i < LENGTH(sample_types); i++) {
        message_number(&part, TYPE_NAME, text_index(profile, sample_types[i][0]));
        message_number(&part, TYPE_UNIT, text_index(profile, sample_types[i][1]));
        message_nest(&profile->body, PROFILE_SAMPLE_TYPE, &part);
    }
    message_number(&profile->body, PROFILE_DEFAULT_TYPE,
                   text_index(profile, model->open_pools.count ? POOLED_TYPE : DEFAULT_TYPE));

    /* A mapping with has_functions set keeps pprof from looking for a binary. */
    message_number(&part, MAPPING_ID, ONLY_MAPPING);
    message_number(&part, MAPPING_HAS_FUNCTIONS, true);
    message_nest(&profile->body, PROFILE_MAPPING, &part);

    if (model->processes.count) {
        const struct process *process = &model->processes.items[model->peak_process];
        message_number(&profile->body, PROFILE_TIME, process->start_ns);
        message_number(&profile->body, PROFILE_DURATION, process->duration_ns);
        add_comment(profile, "Command", process->command);
    }
    const char *colour;
    add_comment(profile, "gpushim", verdict_line(&profile->ts, &colour));
    for (size_t i = 0; i < model->incomplete_reasons.count; i++)
        add_comment(profile, "Incomplete", model->incomplete_reasons.items[i]);
}

/* A message's fields may come in any order, so the body is sent as it is made. */
static void send_body(struct profile *profile, struct gzip *gzip)
{
    gzip_write(gzip, profile->body.items, profile->body.count);
    profile->body.count = 0;
}

static void write_pprof(FILE *out, const struct model *model, const struct view *view)
{
    struct profile profile = {
        .texts = json_object(), .functions = json_object(), .locations = json_object()};
    struct view whole = *view;
    whole.all = true;
    typeset_open(&profile.ts, NULL, model, &whole);
    struct gzip gzip;
    gzip_open(&gzip, out);
    add_head(&profile, model);
    send_body(&profile, &gzip);
    FOR_WITH_PROGRESS (i, model->sites.count, "writing sites") {
        add_sample(&profile, model->sites.items[i]);
        send_body(&profile, &gzip);
    }
    gzip_close(&gzip);

    typeset_close(&profile.ts);
    json_decref(profile.texts);
    json_decref(profile.functions);
    json_decref(profile.locations);
    free(profile.body.items);
}

const struct format format_pprof = {"pprof", ".pb.gz", write_pprof};
