/* A capture is refused in one line, or else every report of it is well formed, and an incomplete
 * one fails the gate. */
#include "fuzz.h"

#include "base/intern.h"
#include "base/printable.h"
#include "format/format.h"
#include "model/finish.h"
#include "model/merge.h"
#include "policy/snapshot.h"

#include <jansson.h>

/* A report opens the modules that a capture names. These names lead nowhere on this machine. */
static void confine_modules(const struct capture *capture)
{
    for (size_t i = 0; i < capture->modules.count; i++) {
        for (char *slash = (char *)capture->modules.items[i]->path; (slash = strchr(slash, '/'));)
            *slash = '_';
    }
}

static char *render(const struct format *format, const struct model *model, const struct view *view)
{
    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    format->write(out, model, view);
    REQUIRE(!fclose(out));
    REQUIRE(size && is_harmless(text, size, "\n"));
    return text;
}

static json_t *parse(char *text)
{
    json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(value);
    free(text);
    return value;
}

static void check_readable(char *json)
{
    struct snapshot snapshot;
    FILE *file = must(fmemopen(json, strlen(json), "r"));
    REQUIRE(!snapshot_read(&snapshot, file));
    fclose(file);
    snapshot_free(&snapshot);
}

static void check_reports(const struct capture *capture, bool twice)
{
    struct suppressions rules;
    struct model model = {0};
    struct gate gate;
    suppressions_load(&rules, "");
    rules.uncounted_kinds = twice ? KIND_BIT(CAPTURE_STREAM) : 0;
    model_add(&model, capture);
    if (twice)
        model_add(&model, capture);
    model_finish(&model, &rules);
    gate_judge(&gate, &model, &(struct demands){.max_peak = 1 << 30, .max_allocations = NO_BUDGET},
               0);

    struct view view = {
        .all = twice, .by = &grouping_function, .gate = &gate, .root = "/", .checking = true};
    free(render(&format_text, &model, &(struct view){.all = twice}));
    free(render(&format_text, &model, &view));
    free(render(&format_junit, &model, &view));
    json_decref(parse(render(&format_sarif, &model, &view)));
    char *json = render(&format_json, &model, &view);
    check_readable(json);
    json_t *report = parse(json);
    if (capture->header->gaps || capture->header->state != CAPTURE_EXITED)
        REQUIRE(json_is_false(json_object_get(report, "complete")) && gate.status != 0);

    json_decref(report);
    gate_free(&gate);
    model_free(&model);
    suppressions_free(&rules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool ready;
    if (!ready)
        printable_init();
    ready = true;

    /* A copy is aligned, and can be changed. */
    struct capture_header *header = memcpy(allocate(size, 1), data, size);
    /* So that a mutation can add or drop a record without hitting the length too. */
    if (size >= sizeof *header && !header->used)
        header->used = size & ~(size_t)7;

    struct capture capture;
    char *problem = capture_parse(&capture, header, size);
    if (problem) {
        REQUIRE(is_one_line(problem));
    } else {
        confine_modules(&capture);
        check_reports(&capture, header->pid % 2);
    }
    free(problem);
    capture_free(&capture);
    free(header);
    intern_forget();
    return 0;
}
