/* JUnit XML, as Jenkins, GitLab and CTest's readers take it: a test case for each finding, and a
 * passing one for each thing that was checked and found sound. */
#include "wording/hunt_output.h"
#include "wording/repository.h"
#include "wording/verdict.h"

#include <inttypes.h>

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
    const struct fault *fault; /* for its other stacks */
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

static const char *source_path(struct page *page, const struct frame *frame)
{
    char *path = repository_path(page->view->root, frame->file);
    return path ? page_keep(page, path) : frame->file;
}

static void write_stack(struct page *page, const struct stack *stack)
{
    for (size_t i = 0; stack && i < stack->end; i++) {
        const struct frame *frame = stack->frames.items[i];
        const char *place = frame->file
                                ? TEXT(page, "%s:%d", source_path(page, frame), frame->line)
                                : TEXT(page, "%s+0x%" PRIx64, frame->module->name, frame->offset);
        write_text(page->out,
                   TEXT(page, "\n  %s at %s", frame->function ? frame->short_name : "??", place));
    }
}

static void write_test(struct page *page, const struct test *test)
{
    static const char *const elements[] = {
        [FAILED] = "failure", [ERRED] = "error", [SKIPPED] = "skipped"};
    FILE *out = page->out;
    fputs("    <testcase", out);
    write_attribute(out, "classname", TEXT(page, "gpushim.%s", test->group));
    write_attribute(out, "name", test->name);
    const struct frame *frame = repository_frame(page->view->root, test->stack);
    if (frame && frame->file) {
        write_attribute(out, "file", source_path(page, frame));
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
    write_stack(page, test->stack);
    struct captioned_stack stacks[FAULT_STACKS];
    for (size_t i = 1, count = test->fault ? fault_stacks(test->fault, stacks) : 0; i < count;
         i++) {
        fprintf(out, "\n%s:", stacks[i].caption);
        write_stack(page, stacks[i].stack);
    }
    fprintf(out, "</%s>\n    </testcase>\n", elements[test->outcome]);
}

/* Readers drop a test whose name they have seen, so each has a hash of its calls. */
static struct test test_of(struct page *page, const struct finding *finding, const char *usual_name)
{
    const struct tally *tally = finding->tally;
    const char *name = usual_name, *message = verdict_on_finding(page, finding);
    if (tally)
        name = TEXT(page, "%s [%08" PRIx32 "]",
                    tally->functions.count ? tally->functions.items[0] : "(no stack)",
                    (uint32_t)hash_number(tally->route, tally->position));
    const struct frame *frame = finding->stack ? stack_headline(finding->stack) : NULL;
    if (finding->fault)
        name = TEXT(page, "%s [%08" PRIx32 "]",
                    frame && frame->short_name ? frame->short_name : "(no name)",
                    (uint32_t)finding->fault->key);
    if (finding->excused)
        message = TEXT(page, "in the baseline: %s", message);
    return (struct test){finding_names[finding->type],
                         name,
                         finding->excused ? SKIPPED : FAILED,
                         message,
                         finding->stack,
                         finding->fault};
}

static void add_findings(struct page *page, tests *list, enum finding_type type, const char *name)
{
    const struct gate *gate = page->view->gate;
    size_t before = list->count;
    for (size_t i = 0; i < gate->findings.count; i++) {
        if (gate->findings.items[i].type == type)
            PUSH(*list, test_of(page, &gate->findings.items[i], name));
    }
    /* What was not seen has not passed. */
    const char *unseen = verdict_on_record(page);
    if (!unseen && (type == FINDING_LEAK || type >= FINDING_FAULT) && page->model->pools.count)
        unseen = TEXT(page, "%s's own pool hides its arrays", page->model->pools.items[0]);
    if (list->count == before)
        PUSH(*list, (struct test){finding_names[type], name, unseen ? SKIPPED : PASSED, unseen,
                                  NULL, NULL});
}

static void add_hunt(struct page *page, tests *list)
{
    static const char *const names[FAULT_TYPES] = {
        "no overruns", "no writes after free", "no copies past a block's end",
        "no copies of freed memory", "the runs compute the same"};
    const struct hunt *hunt = &page->model->hunt;
    for (enum fault_type type = 0; type < FAULT_TYPES; type++) {
        if (type == FAULT_DIFFERENCE ? hunt->comparison.runs : hunt->guards)
            add_findings(page, list, FINDING_FAULT + type, names[type]);
    }
    const char *gaps = hunt_on_gaps(page);
    if (gaps)
        PUSH(*list, (struct test){"run", "every buffer is checked", SKIPPED, gaps, NULL, NULL});
}

static tests gather(struct page *page)
{
    const struct gate *gate = page->view->gate;
    const char *failed = verdict_on_command(page), *unseen = verdict_on_record(page);
    tests list = {0};
    if (page->view->checking)
        PUSH(list, (struct test){"run", "the command succeeds", failed ? FAILED : PASSED, failed,
                                 NULL, NULL});
    enum outcome outcome = gate->unobserved ? ERRED : unseen ? SKIPPED : PASSED;
    PUSH(list, (struct test){"run", "the run is seen whole", outcome, unseen, NULL, NULL});
    add_findings(page, &list, FINDING_LEAK, "no leaks");
    add_findings(page, &list, FINDING_BAD_FREE, "no bad frees");
    if (gate->demands.max_peak != NO_BUDGET)
        add_findings(page, &list, FINDING_PEAK, "the peak is within its budget");
    if (gate->demands.max_allocations != NO_BUDGET)
        add_findings(page, &list, FINDING_ALLOCATIONS, "the allocations are within their budget");
    if (gate->failures[FINDING_KERNEL_FAULT])
        add_findings(page, &list, FINDING_KERNEL_FAULT, "no kernel faults");
    add_hunt(page, &list);
    return list;
}

static void write_junit(FILE *out, const struct model *model, const struct view *view)
{
    struct page page;
    page_open(&page, out, model, view);
    tests list = gather(&page);
    size_t counts[OUTCOMES] = {0};
    for (size_t i = 0; i < list.count; i++)
        counts[list.items[i].outcome]++;

    const char *totals =
        TEXT(&page, "name=\"gpushim\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", list.count,
             counts[FAILED], counts[ERRED]);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
            "  <testsuite %s skipped=\"%zu\" time=\"0\">\n",
            totals, totals, counts[SKIPPED]);
    for (size_t i = 0; i < list.count; i++)
        write_test(&page, &list.items[i]);
    const char *colour;
    fputs("    <system-out>", out);
    write_text(out, verdict_line(&page, &colour));
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", out);
    free(list.items);
    page_close(&page);
}

const struct format format_junit = {"junit", ".xml", write_junit};
