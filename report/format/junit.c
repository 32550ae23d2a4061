/* JUnit XML, as Jenkins, GitLab and CTest's readers take it: a test case for each finding, and a
 * passing one for each thing that was checked and had no finding. */
#include "format/writer.h"
#include "wording/hunt_words.h"
#include "wording/repository.h"
#include "wording/verdict.h"

#include <inttypes.h>

/* Of each type. CI systems refuse large files, and nobody reads so many. */
enum {
    MAX_CASES = 5000
};

enum outcome {
    PASSED,
    FAILED,
    ERRED,
    SKIPPED,
    OUTCOMES,
};

struct test {
    const char *group, *name;
    enum outcome outcome;
    const char *message;
    const struct stack *stack;
    const struct bug *bug; /* for its other stacks */
};
typedef VECTOR(struct test) tests;

static void write_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static void write_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    write_text(out, value);
    fputc('"', out);
}

static const char *source_path(struct typesetter *ts, const struct frame *frame)
{
    char *path = repository_path(ts->view->root, frame->file);
    return path ? typeset_keep(ts, path) : frame->file;
}

static void write_stack(struct typesetter *ts, const struct stack *stack)
{
    for (size_t i = 0; stack && i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        const char *place = frame->file
                                ? TEXT(ts, "%s:%d", source_path(ts, frame), frame->line)
                                : TEXT(ts, "%s+0x%" PRIx64, frame->module->name, frame->offset);
        write_text(ts->out,
                   TEXT(ts, "\n  %s at %s", frame->function ? frame->short_name : "??", place));
    }
}

static void write_test(struct typesetter *ts, const struct test *test)
{
    static const char *const elements[] = {
        [FAILED] = "failure", [ERRED] = "error", [SKIPPED] = "skipped"};
    FILE *out = ts->out;
    fputs("    <testcase", out);
    write_attribute(out, "classname", TEXT(ts, "gpushim.%s", test->group));
    write_attribute(out, "name", test->name);
    const struct frame *frame = repository_frame(ts->view->root, test->stack);
    if (frame && frame->file) {
        write_attribute(out, "file", source_path(ts, frame));
        fprintf(out, " line=\"%d\"", frame->line);
    }
    if (test->outcome == PASSED) {
        fputs(" time=\"0\"/>\n", out);
        return;
    }
    fprintf(out, " time=\"0\">\n      <%s", elements[test->outcome]);
    write_attribute(out, "message", test->message);
    if (test->outcome != SKIPPED)
        write_attribute(out, "type", test->group);
    fputc('>', out);
    write_text(out, test->message);
    write_stack(ts, test->stack);
    struct captioned_stack stacks[BUG_STACKS];
    for (size_t i = 1, count = test->bug ? bug_stacks(test->bug, stacks) : 0; i < count; i++) {
        fprintf(out, "\n%s:", stacks[i].caption);
        write_stack(ts, stacks[i].stack);
    }
    fprintf(out, "</%s>\n    </testcase>\n", elements[test->outcome]);
}

/* Readers drop a test whose name they have seen, so each has a hash of its calls. */
static struct test test_of(struct typesetter *ts, const struct finding *finding,
                           const char *usual_name)
{
    const struct tally *tally = finding->tally;
    const char *name = usual_name, *message = verdict_on_finding(ts, finding);
    if (tally)
        name = TEXT(ts, "%s [%08" PRIx32 "]",
                    tally->functions.count ? tally->functions.items[0] : "(no stack)",
                    (uint32_t)hash_number(tally->route, tally->position));
    const struct frame *frame = finding->stack ? stack_headline(finding->stack) : NULL;
    if (finding->bug)
        name = TEXT(ts, "%s [%08" PRIx32 "]",
                    frame && frame->short_name ? frame->short_name : "(no name)",
                    (uint32_t)finding->bug->key);
    if (finding->growth)
        name = TEXT(ts, "%s [%.8s]", frame && frame->short_name ? frame->short_name : usual_name,
                    finding->growth->sites.items[0]->id);
    if (finding->excused)
        message = TEXT(ts, "in the baseline: %s", message);
    if (finding->uncounted)
        message = TEXT(ts, "not counted (%s): %s",
                       finding->growth ? "--max-growth" : "--leak-kinds", message);
    return (struct test){finding_names[finding->type],
                         name,
                         finding_fails(finding) ? FAILED : SKIPPED,
                         message,
                         finding->stack,
                         finding->bug};
}

/* One case stands for those that are left out. */
static void add_rest(struct typesetter *ts, tests *list, enum finding_type type)
{
    const struct gate *gate = ts->view->gate;
    size_t count = 0;
    for (size_t i = 0; i < gate->findings.count; i++)
        count += gate->findings.items[i].type == type;
    if (count > MAX_CASES)
        PUSH(*list, (struct test){finding_names[type], "the rest",
                                  gate->failures[type] > MAX_CASES ? FAILED : SKIPPED,
                                  TEXT(ts, "%s left out; the JSON report has them all",
                                       typeset_count(ts, count - MAX_CASES, "more finding")),
                                  NULL, NULL});
}

static void add_findings(struct typesetter *ts, tests *list, enum finding_type type,
                         const char *name)
{
    const struct gate *gate = ts->view->gate;
    size_t before = list->count;
    finding_list shown = gate_select(gate, MAX_CASES);
    for (size_t i = 0; i < shown.count; i++) {
        if (shown.items[i]->type == type)
            PUSH(*list, test_of(ts, shown.items[i], name));
    }
    free(shown.items);
    add_rest(ts, list, type);
    /* If the record cannot prove a pass, the test is skipped. */
    const char *unseen = verdict_on_record(ts);
    if (!unseen && (type == FINDING_LEAK || type >= FINDING_BUG) && ts->model->pools.count)
        unseen = TEXT(ts, "%s's own pool hides its arrays", ts->model->pools.items[0]);
    if (list->count == before)
        PUSH(*list, (struct test){finding_names[type], name, unseen ? SKIPPED : PASSED, unseen,
                                  NULL, NULL});
}

static void add_hunt(struct typesetter *ts, tests *list)
{
    static const char *const names[BUG_TYPES] = {
        "no overruns", "no writes after free", "no copies past a block's end",
        "no copies of freed memory", "the runs compute the same"};
    const struct hunt *hunt = &ts->model->hunt;
    for (enum bug_type type = 0; type < BUG_TYPES; type++) {
        if (type == BUG_DIFFERENCE ? hunt->comparison.runs : hunt->guards)
            add_findings(ts, list, FINDING_BUG + type, names[type]);
    }
    const char *gaps = hunt_on_gaps(ts);
    if (gaps)
        PUSH(*list, (struct test){"run", "every buffer is checked", SKIPPED, gaps, NULL, NULL});
}

static tests gather(struct typesetter *ts)
{
    const struct gate *gate = ts->view->gate;
    const char *failed = verdict_on_command(ts), *unseen = verdict_on_record(ts);
    tests list = {0};
    if (ts->view->checking)
        PUSH(list, (struct test){"run", "the command succeeds", failed ? FAILED : PASSED, failed,
                                 NULL, NULL});
    enum outcome outcome = gate->unobserved ? ERRED : unseen ? SKIPPED : PASSED;
    PUSH(list, (struct test){"run", "the run is seen whole", outcome, unseen, NULL, NULL});
    add_findings(ts, &list, FINDING_LEAK, "no leaks");
    add_findings(ts, &list, FINDING_BAD_FREE, "no bad frees");
    if (gate->demands.max_peak != NO_BUDGET)
        add_findings(ts, &list, FINDING_PEAK, "the peak is within its budget");
    if (gate->demands.max_allocations != NO_BUDGET)
        add_findings(ts, &list, FINDING_ALLOCATIONS, "the allocations are within their budget");
    if (gate->demands.max_growth != NO_BUDGET || ts->model->growth.count)
        add_findings(ts, &list, FINDING_GROWTH, "growth is within its budget");
    if (gate->failures[FINDING_KERNEL_FAULT])
        add_findings(ts, &list, FINDING_KERNEL_FAULT, "no kernel faults");
    add_hunt(ts, &list);
    return list;
}

static void write_junit(FILE *out, const struct model *model, const struct view *view)
{
    struct typesetter ts;
    typeset_open(&ts, out, model, view);
    tests list = gather(&ts);
    size_t counts[OUTCOMES] = {0};
    for (size_t i = 0; i < list.count; i++)
        counts[list.items[i].outcome]++;

    const char *totals = TEXT(&ts, "name=\"gpushim\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"",
                              list.count, counts[FAILED], counts[ERRED]);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
            "  <testsuite %s skipped=\"%zu\" time=\"0\">\n",
            totals, totals, counts[SKIPPED]);
    for (size_t i = 0, mark = typeset_mark(&ts); i < list.count; i++) {
        write_test(&ts, &list.items[i]);
        typeset_forget(&ts, mark);
    }
    const char *colour;
    fputs("    <system-out>", out);
    write_text(out, verdict_line(&ts, &colour));
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", out);
    free(list.items);
    typeset_close(&ts);
}

const struct format format_junit = {"junit", ".xml", write_junit};
